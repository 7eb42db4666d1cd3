import shutil
from itertools import batched
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from showtell.assets.cores import CORES, decoder_threads
from showtell.assets.fitting import WEIGHTS
from showtell.assets.networks import loaded_once
from showtell.assets.stage import Outcome, Summary
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder
from showtell.assets.store.incremental import Facts
from showtell.assets.store.state import total
from showtell.assets.store.vectors import write_vectors
from showtell.assets.videos import nvdec
from showtell.assets.videos.decode import Clip, clips

if TYPE_CHECKING:
    from showtell.models.batching import Batcher

COLUMNS = {"start_s": pa.float64(), "end_s": pa.float64()}
GPU_BATCH = 64
BLOCK_ROWS = 64


def extract(step: Step) -> Outcome:
    def load() -> tuple[int, Batcher[Clip, np.ndarray]]:
        from showtell.models.batching import Batcher
        from showtell.models.c3d import C3D, ClipEncoder

        c3d = C3D.load(step.result("c3d_weights").read(WEIGHTS))
        encoder = ClipEncoder(c3d, step.compute)
        return c3d.shape.side, Batcher(
            lambda batch: encoder.encode([clip.pixels for clip in batch]), step.compute, 1, GPU_BATCH
        )

    keys = step.keys_after("videos", also=step.inputs["c3d_weights"].record.version)
    loaded, threads = loaded_once(step, load), decoder_threads(step, keys)

    def work(video: str, result: Folder) -> Facts:
        (side, network), settings = loaded(), step.settings.c3d
        path, info = step.source(video), step.videos[video].info
        found = clips(path, info, settings.fps, side, settings.stride, step.compute.device, threads)
        rows = ((clip.start_s, clip.end_s, vector) for clip, vector in network.map(step.until_stopped(found)))
        columns = (zip(*block, strict=True) for block in batched(rows, BLOCK_ROWS))
        blocks = (
            ({"start_s": starts, "end_s": ends}, np.stack(vectors)) for starts, ends, vectors in columns
        )
        return {"clips": write_vectors(result, COLUMNS, blocks)}

    # Told without torch, which a run with nothing to do must not import.
    may_use_gpu = step.settings.device != "cpu" and shutil.which("nvidia-smi")
    manifest = step.refresh(keys, work, threads=CORES + (nvdec.SESSIONS if may_use_gpu else 0))
    return Outcome(manifest, lambda _: Summary({"clips": total(manifest, "clips")}))
