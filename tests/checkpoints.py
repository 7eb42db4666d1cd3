"""Puts results into a project without the work that would make them."""

import torch

from showtell.assets.fitting import WEIGHTS
from showtell.assets.project import Project
from showtell.assets.stage import Outcome, Stage, Summary
from showtell.assets.step import RunOptions
from showtell.assets.store.promoted import HOLDER
from showtell.assets.update import update
from showtell.models.checkpoints import pack
from showtell.models.cobe.detector import CobeDetector
from showtell.models.devices import Compute

TUPLES = [["egg", "raw"], ["egg", "fried"], ["frying pan", "hot"], ["tomato", "raw"]]
WORDS = "egg 1 0 0\npan 0 1 0\nfrying 0 1 1\ntomato 0 0 1\nleek 1 1 0\n"
SHAPE = {"levels": [2], "channels": 8, "head_width": 16, "pooled_side": 2, "short_sides": [32]}


def stand_in(folder, name, run, needs=()):
    """Adds a state of the asset `name`, made by `run`, a function from a Step to an Outcome."""

    class StandIn(Stage):
        def run(self, step):
            return run(step)

    stage = StandIn(name, "search", "", "", needs=needs, scans=lambda settings: True)
    return update(Project.open(folder), stage, RunOptions())[0]


def add_checkpoint(folder, weights, promote=True, **facts):
    def work(result):
        if weights:
            result.write(WEIGHTS, weights)
        return facts

    def run(step):
        return step.refresh_whole(step.key(step.number), work, lambda *_: Summary())

    number = stand_in(folder, "cobe_checkpoint", run).record.number
    if promote:
        stand_in(
            folder, "cobe_promotion", lambda _: Outcome({}, lambda _: Summary({HOLDER: number}), changed=True)
        )


def untrained_cobe(folder, seed=0, **card):
    """A tiny checkpoint. Its words lie in `folder`, and their vectors ignore the context."""
    (folder / "words.txt").write_text(WORDS)
    words = {"name": str(folder / "words.txt"), "revision": "local"}
    card = {"architecture": "resnet18", "shape": SHAPE | {"test_proposals": 6}, "head": {"width": 8}} | card
    torch.manual_seed(seed)
    detector = CobeDetector({"language_model": words, "tuples": TUPLES} | card, Compute())
    with torch.no_grad():
        detector.network.rcnn.roi_heads.box_predictor.embedding.weight.mul_(30)  # so that objects differ
    return pack(detector.network, detector.card)
