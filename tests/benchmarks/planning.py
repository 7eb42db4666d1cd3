"""Times the planning of a run on a very large library to which 1% more videos have come.

Run: python -m tests.benchmarks.planning NEW_FOLDER [VIDEOS]

The folder is real: a name for each video and its subtitles, hard-linked to a few files. So are the
manifests, the ledger and the planning code. The hashes and the results are simulated: no video is worked on.
`videos` and `frames` have their true keys, and the other stages a copy of the manifest of `frames`.
"""

import dataclasses
import json
import os
import resource
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

from showtell.assets import update as updating
from showtell.assets.graph import INGEST, stage_named
from showtell.assets.project import Project
from showtell.assets.settings.file import save_settings
from showtell.assets.stage import Outcome, Summary
from showtell.assets.step import RunOptions
from showtell.assets.store.incremental import Refresher
from showtell.assets.store.keys import digest
from showtell.assets.store.state import MANIFEST, Entry
from showtell.assets.videos import catalogue
from showtell.assets.videos.probe import probe
from showtell.assets.videos.sources import LocalSource
from showtell.pipelines.environment import prepare_environment
from tests.footage import write_video
from tests.projects import write_srt

KEYED = ("videos", "frames")
IN_A_FOLDER, LINKS_TO_A_FILE = 1000, 50_000


def add_videos(folder, numbers):
    for number in numbers:
        place = f"{folder}/videos/{number // IN_A_FOLDER:04d}"
        if number % IN_A_FOLDER == 0 or number == numbers[0]:
            Path(place).mkdir(parents=True, exist_ok=True)
        for suffix in ("mp4", "en.vtt"):
            original = f"{folder}/{number // LINKS_TO_A_FILE}.{suffix}"
            if number % LINKS_TO_A_FILE == 0:
                shutil.copy(folder / f"clip.{suffix}", original)
            os.link(original, f"{place}/{number:011d}.{suffix}")


@contextmanager
def simulated_work(folder):
    facts = {"seconds": 1.5, "bytes": 100_000, "by": "0123abcd"}
    info = {"info": probe(folder / "clip.mp4").model_dump(mode="json")}
    texts = json.dumps(facts | info), json.dumps(facts | {"frames": 3})
    run = updating.guarded_run

    def result(refresher, key):
        refresher.checked.trust(
            refresher.store.result_path(refresher.stage, key), ["done.json", "rows.parquet"]
        )
        return Entry(key, None, texts[refresher.stage != "videos"])

    def without_pictures(step):
        outcome = run(step)
        return dataclasses.replace(outcome, summarize=lambda _: Summary()) if step.inputs else outcome

    with ExitStack() as patches:
        for owner, name, stand_in in (
            (LocalSource, "content_id", lambda source, path: digest(path)),
            (Refresher, "compute", lambda refresher, item, key, *_: result(refresher, key)),
            (catalogue, "THREADS", 1),  # there is no reading to overlap
            (updating, "guarded_run", without_pictures),
        ):
            patches.enter_context(mock.patch.object(owner, name, stand_in))
        yield


def run_keyed_stages(folder):
    prepare_environment()
    project = Project.open(folder := Path(folder))
    with simulated_work(folder):
        for name in KEYED:
            began_s = time.process_time()
            _, tally = updating.update(project, stage_named(name), RunOptions())
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
            print(
                f"  {name}: {tally}, {time.process_time() - began_s:.1f} CPU s, {peak:.2f} GB so far",
                flush=True,
            )


def copy_to_other_stages(folder):
    project = Project.open(folder)
    manifest = project.require("frames").folder.read(MANIFEST)
    checked = project.store.root.read("checked/frames.parquet")
    with (
        mock.patch.object(updating, "guarded_run", lambda step: Outcome({}, lambda _: Summary())),
        mock.patch.object(updating, "write_manifest", lambda state, _: state.write(MANIFEST, manifest)),
    ):
        for stage in (stage for stage in INGEST if stage.name not in KEYED):
            updating.update(project, stage, RunOptions())
            project.store.root.write(f"checked/{stage.name}.parquet", checked)


def measured(title, *command):
    """In a process of its own, for its peak memory. Gives what it printed."""
    began_s = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        printed = process.stdout.read()
        _, status, used = os.wait4(process.pid, 0)
    assert status == 0
    seconds, cpu_s = time.perf_counter() - began_s, used.ru_utime + used.ru_stime
    print(f"{title}: {seconds:.1f} s, {cpu_s:.1f} CPU s, {used.ru_maxrss * 1024 / 1e9:.2f} GB", flush=True)
    return printed


def keyed_stages(title, folder):
    script = "import sys, tests.benchmarks.planning as p; p.run_keyed_stages(sys.argv[1])"
    print(measured(title, sys.executable, "-c", script, folder), end="", flush=True)


def build(folder, count):
    write_srt(write_video(folder / "clip.mp4").with_suffix(".en.vtt"), (0, 2, "Cut the leek."))
    save_settings(folder, {"narration.asr": "off"})
    add_videos(folder, range(count))
    keyed_stages("The first run, without its work", folder)
    copy_to_other_stages(folder)
    add_videos(folder, range(count, count + count // 100))


def dry_run(folder, count):
    command = [Path(sys.executable).parent / "showtell", "run", "--dry-run", "--json", "--project", folder]
    plan = json.loads(measured("showtell run --dry-run", *command))
    assert plan["frames"]["videos"] == plan["pseudo_boxes"]["videos"] == count // 100, plan


def main(folder, count=1_200_000):
    folder, count = Path(folder).resolve(), int(count)
    build(folder, count)
    dry_run(folder, count)
    keyed_stages("The run itself, without its work", folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
