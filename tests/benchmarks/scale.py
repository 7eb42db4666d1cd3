"""How `showtell run` grows from 1,000 to 10,000 tiny videos, and what a later run on the 10,000 costs.

Run: python -m tests.benchmarks.scale [--demo DEMO] [--keep FOLDER] [--videos SMALL LARGE]

Every asset runs, by the plain command, with the demo's settings and its trained C3D and detector. Each video
is one of a few seconds of the demo, with bytes of its own at the end, and a subtitle file. Training is cut to
one step. Linux only.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from showtell.assets.settings.file import save_settings
from tests.benchmarks.inputs import made_distinct
from tests.benchmarks.measure import SHOWTELL
from tests.footage import run_ffmpeg
from tests.projects import rows, showtell, write_srt

CLIPS, IDLE_RUNS = 10, 3


def cut_clips(demo, folder):
    """Seconds in which something is named and seen. Gives each one's bytes, and that name."""
    boxes, clips = rows(demo, "pseudo_boxes"), []
    for box in boxes[:: len(boxes) // CLIPS][:CLIPS]:
        run_ffmpeg(
            "-ss", box["time_s"], "-i", demo / "videos" / box["video"], "-t", 1, "-an", folder / "clip.mp4"
        )
        clips.append(((folder / "clip.mp4").read_bytes(), box["label"]))
    return clips


def add_videos(project, clips, numbers):
    for number in numbers:
        path, (clip, name) = project / f"videos/{number % 100:02d}/{number:07d}.mp4", clips[number % CLIPS]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(made_distinct(clip, number))
        write_srt(path.with_suffix(".srt"), (0, 0.9, f"Shake the {name}."))


def start_project(demo, project):
    shutil.copytree(demo / "labelled", project / "labelled")
    for asset in ("c3d_weights", "epic_detector", "model_commit"):
        shutil.copytree(demo / "store/results" / asset, project / "store/results" / asset)
    shutil.copy(demo / "showtell.toml", project)
    settings = {"split.val": 0.01, "split.test": 0.01}
    for model in ("grounding", "cobe"):
        settings |= {f"{model}.annotations": "", f"{model}.training.max_steps": 1}
    save_settings(project, settings)


def cpu_seconds(pid):
    """Of a process and all that it has started."""
    seconds = 0
    with suppress(OSError):  # it has just ended
        ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
        seconds = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
        for task in Path(f"/proc/{pid}/task").iterdir():
            seconds += sum(map(cpu_seconds, (task / "children").read_text().split()))
    return seconds


def measured_run(project, *options):
    """The whole command's figures, and the CPU seconds from each line that reports an asset to the next."""
    command = [SHOWTELL, "run", "--json", "--project", project, *options]
    began_s = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        lines = [(line, cpu_seconds(process.pid)) for line in process.stderr]
        output, (_, status, usage) = process.stdout.read(), os.wait4(process.pid, 0)
    assert status == 0, "".join(line for line, _ in lines)
    counts, figures, before_s = json.loads(output), {}, 0
    for line, after_s in lines:
        if (asset := line.partition(" ")[0]) in counts:
            figures[asset], before_s = after_s - before_s, after_s
    assert not any(row["failed"] for row in counts.values()), counts
    return figures | {
        "CPU seconds": usage.ru_utime + usage.ru_stime,
        "wall seconds": time.perf_counter() - began_s,
        "peak MiB": usage.ru_maxrss / 1024,
        "computed": sum(row["computed"] for row in counts.values()),
    }


def time_growth(demo, projects, clips):
    runs = []
    for count, project in projects.items():
        start_project(demo, project)
        add_videos(project, clips, range(count))
        runs.append(measured_run(project))
    print(f"{'videos':<22}" + "".join(f"{count:>10}" for count in projects))
    for name in runs[0]:
        small, large = (figures[name] for figures in runs)
        print(f"{name:<22}{small:>10.1f}{large:>10.1f}{large / max(small, 0.01):>8.1f}x", flush=True)


def time_idle_runs(project):
    for _ in range(IDLE_RUNS):
        idle = measured_run(project)
        print(f"again: {idle['wall seconds']:.1f} s, {idle['computed']} computed", flush=True)


def shard_files(project):
    return {
        (path, path.stat().st_mtime_ns): path.stat().st_size for path in project.glob("store/shards/**/*.*")
    }


def time_arrivals(project, clips):
    before, known = shard_files(project), len(list(project.glob("videos/*/*.mp4")))
    add_videos(project, clips, range(known, known + known // 100))
    seconds = measured_run(project, "--select", "grounding_shards", "--select", "cobe_shards")["wall seconds"]
    written = {path: size for path, size in shard_files(project).items() if path not in before}
    tars, whole = (
        sum(size for (path, _), size in written.items() if path.suffix == ".tar"),
        sum(before.values()),
    )
    print(f"1% more: {seconds:.1f} s; shards {sum(written.values()) / whole:+.2%}, tars {tars / whole:+.2%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--demo", type=Path, help="a finished demo project; by default one is made")
    parser.add_argument("--keep", type=Path, help="a new folder for the larger project")
    parser.add_argument("--videos", type=int, nargs=2, default=[1000, 10_000], metavar=("SMALL", "LARGE"))
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        demo, large = given.demo or scratch / "demo", given.keep or scratch / "large"
        if not given.demo:
            showtell("demo", demo)
        clips = cut_clips(demo, scratch)
        projects = dict(zip(given.videos, (scratch / "small", large), strict=True))
        time_growth(demo, projects, clips)
        time_idle_runs(large)
        time_arrivals(large, clips)


if __name__ == "__main__":
    main()
