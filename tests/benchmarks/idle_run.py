"""Times `showtell run` with nothing to do, and after 1% more videos arrive, on a library of many videos.

Run: python -m tests.benchmarks.idle_run DEMO NEW_FOLDER [VIDEOS], where DEMO is a finished demo project.

Every video is the same four seconds with other bytes at its end, so each stage works on one and copies its
files for the rest. That only shortens the set-up: the store is laid out as ever, and the timed runs are the
plain command.
"""

import shutil
import sys
import time
from pathlib import Path
from unittest import mock

from showtell.assets.settings.file import save_settings
from showtell.assets.step import Step
from showtell.pipelines.environment import prepare_environment
from tests.footage import run_ffmpeg
from tests.projects import run, showtell_json, write_srt

REPEATS = 5
refresh, first_results = Step.refresh, {}


def refresh_by_copying(step, keys, work, threads=1):
    def copy(video, result):
        if step.stage.name not in first_results:
            facts = work(video, result)
            first_results[step.stage.name] = facts, {name: result.read(name) for name in result.names()}
        facts, files = first_results[step.stage.name]
        for name, data in files.items():
            result.write(name, data)
        return dict(facts)

    return refresh(step, keys, copy if step.stage.per_video else work)


def add_videos(folder, numbers):
    clip = (folder / "clip.mp4").read_bytes()
    for number in numbers:
        path = folder / f"videos/{number % 100:02d}/{number:07d}.mp4"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(clip + (16).to_bytes(4) + b"free" + number.to_bytes(8))
        write_srt(path.with_suffix(".srt"), (0, 3, "Shake the lemon, the tomato, the carrot and the onion."))


def build(demo, folder, count):
    shutil.copytree(demo / "labelled", folder / "labelled")
    for asset in ("c3d_weights", "epic_detector", "model_commit"):
        shutil.copytree(demo / "store/results" / asset, folder / "store/results" / asset)
    shutil.copy(demo / "showtell.toml", folder)
    brief = {
        f"{model}.training.{key}": 1
        for model in ("grounding", "cobe")
        for key in ("max_steps", "validations")
    }
    held_out = {"split.val": 0.01, "split.test": 0.01, "grounding.annotations": "", "cobe.annotations": ""}
    save_settings(folder, brief | held_out)
    run_ffmpeg("-i", demo / "videos/recipe_000.mp4", "-t", 4, folder / "clip.mp4")
    add_videos(folder, range(count))
    with mock.patch.object(Step, "refresh", refresh_by_copying):
        run(folder)


def timed(*arguments):
    began_s = time.perf_counter()
    counts = showtell_json("run", *arguments)
    return time.perf_counter() - began_s, sum(row["computed"] for row in counts.values())


def shard_files(folder):
    return {
        (path, path.stat().st_mtime_ns): path.stat().st_size for path in folder.glob("store/shards/**/*.*")
    }


def main(demo, folder, count=10_000):
    prepare_environment()
    demo, folder, count = Path(demo), Path(folder), int(count)
    if not folder.exists():
        build(demo, folder, count)
    for _ in range(REPEATS):
        print("{:.1f} s, {} computed".format(*timed("--project", folder)), flush=True)

    before, known = shard_files(folder), len(list(folder.glob("videos/*/*.mp4")))
    add_videos(folder, range(known, known + known // 100))
    seconds, _ = timed("--project", folder, "--select", "grounding_shards", "--select", "cobe_shards")
    written = {path: size for path, size in shard_files(folder).items() if path not in before}
    tars = sum(size for (path, _), size in written.items() if path.suffix == ".tar")
    whole = sum(before.values())
    print(f"1% more: {seconds:.1f} s; shards {sum(written.values()) / whole:+.2%}, tars {tars / whole:+.2%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
