"""The share of each training step that goes on waiting for its batch, for both models at several sizes.

Run: python -m tests.benchmarks.shard_wait [DEMO [WORD]]

DEMO is a finished demo project, which is otherwise made first. WORD picks the cases that name it.
The figures are those that each training records itself. Where the network keeps every core busy, threads
only hide the reading, so on a CPU each case is also run without them: the wait is then what reading costs.
"""

import io
import shutil
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image

from showtell.assets.cobe import samples
from showtell.assets.fitting import TIMES
from showtell.assets.graph import stage_named
from showtell.assets.grounding import dataset
from showtell.assets.project import Project
from showtell.assets.settings.file import flatten, read_settings
from showtell.assets.step import RunOptions, Step
from showtell.models import loader
from showtell.models.options import CobeHead, RcnnShape
from showtell.pipelines.environment import prepare_environment
from tests.benchmarks.grounding_speed import write_shards
from tests.projects import run, showtell

FRAME, FRAMES_EACH, GRAIN = (854, 480), 4, 6  # the grain gives a JPEG the size of a camera's
PAPER = {"grounding.model": "paper", "grounding.min_steps": 0}
WORDS = {"grounding.text_model": "./words.txt"}
DEFAULT_COBE = flatten({"cobe": {"network": RcnnShape().model_dump(), "head": CobeHead().model_dump()}})
CASES = {  # the project, the model, its steps and its settings
    "pyramid, demo": ("demo", "grounding", 80, {}),
    "paper's model, demo": ("demo", "grounding", 40, PAPER),
    "pyramid, TACoS features": ("tacos", "grounding", 20, WORDS),
    "pyramid, TACoS features, none in memory": ("tacos", "grounding", 20, WORDS),
    "paper's model, TACoS features": ("tacos", "grounding", 30, WORDS | PAPER),
    "paper's model, TACoS features, none in memory": ("tacos", "grounding", 30, WORDS | PAPER),
    "paper's model, tacos preset": ("tacos", "grounding", 6, WORDS | PAPER | {"preset": "tacos"}),
    "COBE, demo": ("demo", "cobe", 80, {}),
    "COBE, default network, 480 px frames": ("frames", "cobe", 12, DEFAULT_COBE | {"precision": "auto"}),
}
narrated_samples = samples.narrated_samples


def enlarged_samples(step, video):
    kept, rng = narrated_samples(step, video)[:FRAMES_EACH], np.random.default_rng(0)
    for sample in kept:
        header, picture = sample["json"], Image.open(io.BytesIO(sample["jpg"]))
        pixels = np.asarray(picture.resize(FRAME)) + rng.integers(-GRAIN, GRAIN, (*FRAME[::-1], 1))
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(jpeg := io.BytesIO(), "JPEG", quality=90)
        sample["jpg"], growth = jpeg.getvalue(), np.tile(np.divide(FRAME, picture.size), 2)
        header["width"], header["height"] = FRAME
        for thing in header["things"]:
            thing["box"] = (thing["box"] * growth).tolist()
    return kept


def prepare(kind, folder, demo):
    if kind == "tacos":
        folder.mkdir()
        write_shards(folder)
        return
    untrained = shutil.ignore_patterns("*_checkpoint", *(["cobe_shards"] if kind == "frames" else []))
    shutil.copytree(demo, folder, ignore=untrained)
    with (
        mock.patch.object(samples, "narrated_samples", enlarged_samples)
        if kind == "frames"
        else nullcontext()
    ):
        run(folder, "grounding_shards", "cobe_shards")


def train_briefly(folder, model, steps, settings):
    brief = {f"{model}.training.max_steps": steps, f"{model}.training.validations": 1}
    project, stage = (
        Project(folder, read_settings(folder, settings | brief)),
        stage_named(f"{model}_checkpoint"),
    )
    outcome = stage.run(Step(project, stage, RunOptions()))
    times = outcome.location.read_json(TIMES)
    outcome.location.clear()  # or a case with the same settings would find it
    return times


def described(times):
    return f"waits {times['data wait %']}% of {times['seconds a step'] * 1e3:.0f} ms"


def main(demo=None, word=""):
    prepare_environment()
    with tempfile.TemporaryDirectory() as scratch:
        if not demo:
            showtell("demo", demo := Path(scratch) / "made")
        for name, (kind, model, steps, settings) in CASES.items():
            if word not in name:
                continue
            if not (folder := Path(scratch) / kind).exists():
                prepare(kind, folder, demo)
            with mock.patch.object(dataset, "CACHE_BYTES", 0) if "none in memory" in name else nullcontext():
                train_briefly(folder, model, steps, settings)  # oneDNN builds a kernel for each new shape
                ahead = train_briefly(folder, model, steps, settings)
                with mock.patch.object(loader, "THREADS", 0):
                    in_turn = train_briefly(folder, model, steps, settings)
            print(f"{name}: {described(ahead)}; without threads {described(in_turn)}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
