"""Peak memory of `showtell run` on 18 minutes and on three hours. Run: python -m tests.benchmarks.run_memory

The peak is that of the command and its ffmpeg processes together, read every 20 ms. Linux only.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from tests.footage import run_ffmpeg, write_video
from tests.models.test_c3d import save_mmaction2

# Narrow networks and few clips keep this quick, and leave less fixed memory to hide any growth behind.
SETTINGS = ["narration.asr=off", "frame_features.side=28", "c3d.fps=2"]
SELECTIONS = [["frames"], ["frames", "frame_features", "c3d_features"]]


def resident_mib(pid):
    with suppress(OSError):  # the process has just ended
        own = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4096 / 2**20
        tasks = Path(f"/proc/{pid}/task").iterdir()
        children = [child for task in tasks for child in (task / "children").read_text().split()]
        # Until it has become ffmpeg, a child shows its parent's memory.
        decoders = [child for child in children if Path(f"/proc/{child}/comm").read_text().startswith("ff")]
        return own + sum(map(resident_mib, decoders))
    return 0


def peak_mib(videos, assets, weights):
    with tempfile.TemporaryDirectory() as project:
        command = [Path(sys.executable).parent / "showtell", "run", videos, "--project", project]
        command += [f"--select={asset}" for asset in assets]
        command += [f"--set={setting}" for setting in [*SETTINGS, f"c3d.weights={weights}"]]
        process, peak = subprocess.Popen(command, stderr=subprocess.DEVNULL), 0
        while process.poll() is None:
            peak = max(peak, resident_mib(process.pid))
            time.sleep(0.02)
        assert process.returncode == 0
    return peak


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        save_mmaction2(folder / "c3d.pth")
        minute = write_video(folder / "minute.mp4", 60, fps=30, size=(64, 48), audio_s=60)
        for minutes in (18, 180):
            (folder / str(minutes)).mkdir()
            run_ffmpeg(
                "-stream_loop", minutes - 1, "-i", minute, "-c", "copy", folder / f"{minutes}/video.mp4"
            )
        for assets in SELECTIONS:
            short, long = (
                peak_mib(folder / minutes, assets, folder / "c3d.pth") for minutes in ("18", "180")
            )
            print(
                f"{', '.join(assets)}: {short:.0f} MiB, {long:.0f} MiB, ratio {long / short:.2f}", flush=True
            )


if __name__ == "__main__":
    main()
