"""Peak memory of `showtell run` on 18 minutes and on three hours. Run: python -m tests.benchmarks.run_memory

The peak is that of the command and its decoders together. Linux only.
"""

import tempfile
from pathlib import Path

from tests.benchmarks.measure import SHOWTELL, measure
from tests.footage import run_ffmpeg, write_video
from tests.models.test_c3d import save_mmaction2

# Narrow networks and few clips keep this quick, and leave less fixed memory to hide any growth behind.
SETTINGS = ["narration.asr=off", "frame_features.side=28", "c3d.fps=2"]
SELECTIONS = [["frames"], ["frames", "frame_features", "c3d_features"]]


def peak_mib(videos, assets, weights):
    with tempfile.TemporaryDirectory() as project:
        command = [SHOWTELL, "run", videos, "--project", project]
        command += [f"--select={asset}" for asset in assets]
        command += [f"--set={setting}" for setting in [*SETTINGS, f"c3d.weights={weights}"]]
        return measure(*command).peak_mib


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
