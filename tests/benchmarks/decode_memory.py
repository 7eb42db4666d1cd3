"""Peak memory of reading 18 minutes and three hours of video. Run: python -m tests.benchmarks.decode_memory

Each reader runs in a fresh Python process, so that the peaks are its own. Linux only.
"""

import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

from showtell.assets.videos import decode
from showtell.assets.videos.probe import VideoInfo, probe
from tests.footage import run_ffmpeg, write_video

READERS = {
    "probe": lambda path, info: [probe(path)],
    "frames": decode.jpeg_frames,
    "clips": lambda path, info: decode.clips(path, info, fps=4, side=28, stride=16),
    "audio": decode.audio_samples,
}


def peak_mib(pid):
    # Not getrusage, whose figure for a child is never below its parent's size.
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def measure(reader, path):
    info = VideoInfo.model_validate_json(path.with_suffix(".json").read_text())
    children = Path(f"/proc/self/task/{os.getpid()}/children")
    peaks = {}

    def watch():
        while True:
            with suppress(OSError):  # the child has just ended
                peaks.update({pid: peak for pid in children.read_text().split() if (peak := peak_mib(pid))})
            time.sleep(0.01)

    threading.Thread(target=watch, daemon=True).start()
    items = sum(1 for _ in READERS[reader](path, info))
    print(f"{items:6} items, Python {peak_mib('self'):.0f} MiB, ffmpeg {max(peaks.values()):.0f} MiB")


def compare(folder, fps, audio_rate, readers):
    options = ("-ar", audio_rate)
    minute = write_video(folder / "minute.mp4", 60, fps=fps, size=(64, 48), audio_s=60, options=options)
    for minutes in (18, 180):
        path = folder / f"{minutes}.mp4"
        run_ffmpeg("-stream_loop", minutes - 1, "-i", minute, "-c", "copy", path)
        path.with_suffix(".json").write_text(probe(path).model_dump_json())
        for reader in readers:
            print(f"{fps:2} fps, {minutes:3} minutes, {reader:6}", end=" ", flush=True)
            subprocess.run([sys.executable, "-m", __spec__.name, reader, path], check=True)


def main():
    with tempfile.TemporaryDirectory() as folder:
        compare(Path(folder), 2, 8000, READERS)
        compare(
            Path(folder), 30, 48000, ["frames"]
        )  # ffmpeg holds an MP4's index, which grows with its packets


if __name__ == "__main__":
    if len(sys.argv) == 3:
        measure(sys.argv[1], Path(sys.argv[2]))
    else:
        main()
