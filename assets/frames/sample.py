from itertools import islice

import pyarrow as pa

from showtell.assets.cores import CORES, decoder_threads
from showtell.assets.frames.archive import read_pictures, write_frames
from showtell.assets.sheets import TILES, Tile, contact_sheet
from showtell.assets.stage import Outcome, Summary
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder
from showtell.assets.store.incremental import Facts
from showtell.assets.store.state import total, without_failures
from showtell.assets.videos.decode import jpeg_frames

SCHEMA = pa.schema({"time_s": pa.int32()})


def sample(step: Step) -> Outcome:
    keys = step.keys_after("videos")
    threads = decoder_threads(step, keys)

    def work(video: str, result: Folder) -> Facts:
        quality = step.settings.frames.jpeg_quality
        jpegs = jpeg_frames(step.source(video), step.videos[video].info, quality, threads)
        seconds = range(write_frames(result, step.until_stopped(jpegs)))
        return {"frames": result.write_rows(({"time_s": second} for second in seconds), SCHEMA)}

    manifest = step.refresh(keys, work, threads=CORES)

    def summarize(state: Folder) -> Summary:
        tiles = []
        for video, entry in islice(without_failures(manifest).items(), TILES):
            second = entry.facts["frames"] // 2
            [picture] = read_pictures(step.store.result("frames", entry.key), [second])
            tiles.append(Tile(picture, f"{second} s, {step.videos[video].file.path}"))
        state.write("contact_sheet.jpg", contact_sheet(tiles))
        counts = {"frames": total(manifest, "frames"), "megabytes": round(total(manifest, "bytes") / 1e6, 1)}
        return Summary(counts | {"contact sheet": step.picture(state, "contact_sheet.jpg")})

    return Outcome(manifest, summarize)
