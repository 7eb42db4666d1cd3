"""A JPEG a second beside `ffmpeg -vf fps=1`: python -m tests.benchmarks.frames_speed

The generated videos are mosaics of the kitchen videos at their own scale, so that 1080p has real detail. A
long one repeats 10 s of it. showtell's time includes the start of its worker, and leaves out probing, which
the `videos` asset does once for all stages. With --check, the frames are compared with a full decode's.
"""

import argparse
import os
import re
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

from showtell.assets.videos import pictures, worker
from showtell.assets.videos.decode import jpeg_frames
from showtell.assets.videos.probe import probe
from showtell.assets.videos.scan import is_video
from tests.footage import run_ffmpeg

CODECS = {
    "H.264 with B-frames": ("-c:v", "libx264"),
    "H.264 without": ("-c:v", "libx264", "-preset", "veryfast", "-bf", 0),
    "VP9": ("-c:v", "libvpx-vp9", "-cpu-used", 8, "-deadline", "realtime", "-crf", 35, "-b:v", 0, "-g", 160),
    "AV1": ("-c:v", "libsvtav1", "-preset", 12, "-g", 160),
}
SIZES = {"360p": (640, 360, 18, 20), "1080p": (1920, 1080, 2, 3)}  # width, height, repeats, short videos
TILE = 240, 360


def write_mosaic(path, sources, width, height):
    places = [(x, y) for y in range(0, height, TILE[1]) for x in range(0, width, TILE[0])]
    inputs, tiles = [], []
    for n in range(len(places)):
        inputs += ["-threads", 1, "-ss", 6 * (n // len(sources)), "-i", sources[n % len(sources)]]
        tiles.append(f"[{n}:v]setpts=PTS-STARTPTS,fps=30,crop={TILE[0]}:{TILE[1]}[t{n}];")
    names, layout = "".join(f"[t{n}]" for n in range(len(places))), "|".join(f"{x}_{y}" for x, y in places)
    graph = f"{''.join(tiles)}{names}xstack={len(places)}:layout={layout},crop={width}:{height}:0:0"
    run_ffmpeg(
        *inputs, "-filter_complex", graph, "-t", 10, "-c:a", "aac", *CODECS["H.264 with B-frames"], path
    )


def cases(kitchen, folder, only):
    for size, (width, height, repeats, count) in SIZES.items():
        mosaic = folder / f"{size}-0-part.mp4"
        for n, (codec, options) in enumerate(CODECS.items()):
            part, long, short = (folder / f"{size}-{n}-{kind}.mp4" for kind in ("part", "long", "short"))
            if not re.search(only, f"{codec}, {size}"):
                continue
            if not mosaic.exists():
                write_mosaic(mosaic, sorted(kitchen.glob("*.webm")), width, height)
            if not short.exists():
                if part != mosaic:
                    run_ffmpeg("-i", mosaic, "-c:a", "copy", *options, part)
                run_ffmpeg("-stream_loop", repeats - 1, "-i", part, "-c", "copy", long)
                run_ffmpeg("-i", part, "-t", 3, "-c", "copy", short)
            yield f"{codec}, {size}, {10 * repeats} s", [long]
            yield f"{codec}, {size}, {count} of 3 s", [short] * count
    if re.search(only, name := "The kitchen videos"):
        yield name, [path for path in sorted(kitchen.iterdir()) if is_video(path.name)]


def by_ffmpeg(videos, out):
    for path, _ in videos:
        command = ["ffmpeg", "-v", "error", "-y", "-i", path, "-vf", "fps=1:round=up", "-q:v", "2"]
        subprocess.run([*command, out / "%06d.jpg"], stdin=subprocess.DEVNULL, check=True)


def by_showtell(videos, out):
    for video in videos:
        for second, jpeg in enumerate(jpeg_frames(*video)):
            (out / f"{second:06d}.jpg").write_bytes(jpeg)
    worker.stop_idle_workers()  # a process's time counts once it has ended


def measure(write, videos):
    """CPU seconds, and the peak MiB of the largest process that it started."""
    peaks, done = [0], threading.Event()
    children = Path(f"/proc/self/task/{os.getpid()}/children")

    def watch():
        while not done.wait(0.02):
            for child in children.read_text().split():
                with suppress(OSError, IndexError):
                    peaks.append(int(Path(f"/proc/{child}/status").read_text().split("VmHWM:")[1].split()[0]))

    def spent_s():
        return time.thread_time() + os.times().children_user + os.times().children_system

    worker.stop_idle_workers()
    (watcher := threading.Thread(target=watch)).start()
    with tempfile.TemporaryDirectory() as out:
        began_s = spent_s()
        write(videos, Path(out))
        cpu_s = spent_s() - began_s
    done.set()
    watcher.join()
    return cpu_s, max(peaks) / 1024


def count_same(videos):
    found = [jpeg for video in set(videos) for jpeg in jpeg_frames(*video)]
    with patch.object(pictures, "in_worker", side_effect=worker.Declined):
        full = [jpeg for video in set(videos) for jpeg in jpeg_frames(*video)]
    return f"{sum(ours == theirs for ours, theirs in zip(found, full, strict=True))} of {len(full)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("SHOWTELL_TEST_DATA", "../shared/data"))
    parser.add_argument("--keep", type=Path, help="a folder in which the generated videos are kept")
    parser.add_argument("--only", default="", help="a pattern for codec and size, such as AV1.*360p")
    parser.add_argument("--check", action="store_true")
    options = parser.parse_args()
    os.environ["SVT_LOG"] = "1"  # errors alone
    print("| Videos | ffmpeg, CPU s | showtell | Ratio | ffmpeg, peak MiB | showtell | The same bytes |")
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        (folder := options.keep or Path(scratch)).mkdir(exist_ok=True)
        for name, paths in cases(options.data / "kitchen", folder, options.only):
            videos = [(path, probe(path)) for path in paths]
            (plain_s, plain_mib), (our_s, our_mib) = (measure(w, videos) for w in (by_ffmpeg, by_showtell))
            cells = [
                name,
                f"{plain_s:.2f}",
                f"{our_s:.2f}",
                f"{plain_s / our_s:.1f}x",
                f"{plain_mib:.0f}",
            ]
            cells += [f"{our_mib:.0f}", count_same(videos) if options.check else ""]
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
