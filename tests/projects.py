"""Small projects for tests, and ways to run them."""

import json
import subprocess
import sys
from pathlib import Path

from showtell.assets.graph import with_upstreams
from showtell.assets.project import Project
from showtell.assets.settings.file import save_settings
from showtell.assets.shards.reader import Shards
from showtell.assets.step import RunOptions
from showtell.assets.tables import table
from showtell.assets.update import update
from tests.footage import write_video


def write_srt(path, *cues):
    """Each cue is (start_s, end_s, text), within the first minute."""
    blocks = (f"{n}\n00:00:{a:06.3f} --> 00:00:{b:06.3f}\n{text}\n" for n, (a, b, text) in enumerate(cues, 1))
    path.write_text("\n".join(blocks))


def make_project(folder, names=("a.mp4", "b.mp4", "c.mp4")):
    for seed, name in enumerate(names):
        write_srt(
            write_video(folder / "videos" / name, seed=seed).with_suffix(".srt"), (0, 2, "Cut the leek.")
        )
    save_settings(folder, {"narration.asr": "off"})
    return folder


def run(folder, *assets, settings=None, **options):
    """Updates the assets without Dagster, and gives each one's tally."""
    save_settings(folder, settings or {})
    project = Project.open(folder)
    return {stage.name: update(project, stage, RunOptions(**options))[1] for stage in with_upstreams(assets)}


def computed(tallies):
    return {name: tally.computed for name, tally in tallies.items() if tally.computed}


def rows(folder, name):
    return list(table(Project.open(folder).store, name))


def splits(folder):
    return {row["video"]: row["split"] for row in rows(folder, "videos")}


def record(folder, asset):
    return Project.open(folder).store.require(asset).record


def shards(folder, asset):
    store = Project.open(folder).store
    return Shards.of(store, store.require(asset))


def showtell(*arguments, cwd=None, fails=False):
    """The installed command, as users call it."""
    command = [Path(sys.executable).parent / "showtell", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd)
    assert bool(done.returncode) == fails, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def showtell_json(*arguments):
    return json.loads(showtell(*arguments, "--json").stdout)
