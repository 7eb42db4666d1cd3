"""Small projects for tests, and ways to run them."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from typer.testing import CliRunner

from showtell.assets.graph import stage_named, with_upstreams
from showtell.assets.project import Project
from showtell.assets.settings.file import flatten, save_settings
from showtell.assets.shards.reader import Shards
from showtell.assets.step import RunOptions
from showtell.assets.tables import TABLES, table
from showtell.assets.update import update
from showtell.pipelines.cli import app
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


def add_scenes(folder, split, *names):
    """Ready-made features in which one stretch stands out, with that stretch as the moment."""
    path = folder / f"labels/{split}.json"
    entries = json.loads(path.read_text()) if path.exists() else {}
    for name in names:
        rng = np.random.default_rng(list(name.encode()))
        vectors, start = rng.normal(size=(16, 4)) * 0.1 + [1, 0, 0, 0], int(rng.integers(12))
        vectors[start : start + 4, 1] += 3
        np.save(folder / f"features/{name}.npy", vectors)
        entries[name] = {"duration": 16, "timestamps": [[start, start + 4]], "sentences": ["the leek"]}
    path.write_text(json.dumps(entries))


def make_scenes(folder):
    """A project without videos, whose grounding model trains in a second."""
    for name in ("features", "labels"):
        (folder / name).mkdir(parents=True)
    for split, count in {"train": 32, "val": 8, "test": 6}.items():
        add_scenes(folder, split, *(f"{split}{n}" for n in range(count)))
    (folder / "words.txt").write_text("the 1 0\nleek 0 1\n")
    settings = {
        "feature_files": "features",
        "annotations": "labels",
        "text_model": "./words.txt",
        "model": "paper",
    }
    settings |= {"network": {"clips": 16, "width": 16, "blocks": 1, "queue_size": 16, "dropout": 0.0}}
    settings |= {
        "training": {
            "epochs": 30,
            "batch_size": 16,
            "learning_rate": 0.01,
            "warmup_steps": 0,
            "validations": 1,
        }
    }
    save_settings(folder, flatten({"grounding": settings, "precision": "float32"}))
    return folder


def report(folder, model="grounding"):
    store = Project.open(folder).store
    return store.result_of(store.require(f"{model}_report")).read_json("report.json")


def verdicts(folder, asset):
    project = Project.open(folder)
    return {check.name: check.run(project, project.require(asset)) for check in stage_named(asset).checks}


def invoke(*arguments):
    """A command in this process, which saves importing its libraries again. Gives what it prints."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout) if "--json" in arguments else result.stdout


def is_on(state):
    return state and not state.record.off


def contents(folder):
    """Every table, and every live sample of the shards."""
    store = Project.open(folder).store
    found = {name: rows(folder, name) for name in TABLES if name == "failures" or is_on(store.current(name))}
    for asset in ("grounding_shards", "cobe_shards"):
        if is_on(store.current(asset)):
            made = shards(folder, asset)
            found[asset] = {r["key"]: (r["video"], r["split"], made.raw(r)) for r in made.rows() if r["live"]}
    return found
