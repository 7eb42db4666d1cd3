import math

import numpy as np
import pytest
import torch

from showtell.models.checkpoints import pack
from showtell.models.cobe.detector import CobeDetector
from showtell.models.cobe.metrics import Frame, Thing, guessed_contexts, score_tuples
from showtell.models.cobe.network import nce_losses
from showtell.models.cobe.task import CobeTask, detect_all
from showtell.models.detectors.boxes import Boxes
from showtell.models.detectors.metrics import mean_of
from showtell.models.devices import Compute
from showtell.models.options import Schedule
from showtell.models.training import train
from tests.models.detectors.test_detectors import SHAPE, backbone, shape_picture

E = math.e
BOX, ELSEWHERE = [10, 10, 30, 30], [50, 50, 70, 70]
TUPLES = [("egg", "fried"), ("egg", "raw"), ("pan", "hot")]


@pytest.mark.parametrize("background_logit", [False, True])
def test_the_losses_are_equation_1(background_logit):
    region, word, negatives = (
        torch.tensor([[2.0, 1]]),
        torch.tensor([[1.0, 0]]),
        torch.tensor([[0.0, 1], [9, 9]]),
    )
    allowed, empty = torch.tensor([[True, False]]), torch.tensor([[-1.0, 1]])
    foreground, background = nce_losses(region, word, empty, negatives, allowed, background_logit)
    assert foreground.item() == pytest.approx(-math.log(E**2 / (E**2 + E + background_logit)))
    assert background.item() == pytest.approx(-math.log(1 / (1 + E + 1)))


def test_a_box_may_carry_two_tuples_and_a_false_box_lowers_precision():
    frames = [Frame("", 99, 99, [Thing("egg", BOX, ["fried", "raw"])], None)]
    found = Boxes(np.array([ELSEWHERE, BOX, BOX]), np.array([0, 0, 1]), np.array([0.9, 0.8, 0.7]))
    assert score_tuples([found], frames, TUPLES) == pytest.approx({0: 50, 1: 100})


@pytest.mark.parametrize(("spoken", "precision"), [(["pan"], 100), (["pan", "egg"], 50), (None, 50)])
def test_an_unspoken_noun_is_not_scored_against_narration(spoken, precision):
    frames = [Frame("", 99, 99, [Thing("egg", BOX, ["raw"])], ["egg"]), Frame("", 99, 99, [], spoken)]
    found = [Boxes(np.array([BOX]), np.array([1]), np.array([score])) for score in (0.5, 0.9)]
    assert score_tuples(found, frames, TUPLES)[1] == pytest.approx(precision)


def test_guessing_between_two_contexts_scores_about_half():
    frames = [Frame("", 99, 99, [Thing("egg", BOX, [word])], None) for word in ["fried", "raw"] * 200]
    assert mean_of(score_tuples(guessed_contexts(frames, TUPLES), frames, TUPLES)) == pytest.approx(50, abs=7)


def test_it_learns_to_tell_one_nouns_contexts_apart():
    model = {"name": "sentence-transformers/all-MiniLM-L6-v2"}
    card = {"architecture": "resnet18", "shape": SHAPE, "language_model": model}
    torch.manual_seed(0)
    detector = CobeDetector(card | {"head": {"width": 64, "negatives": 16}}, Compute())
    detector.resnet.load_imagenet(backbone())
    colours, rng, pictures, frames = ["red", "green"], np.random.default_rng(0), {}, []
    said = dict(
        zip(colours, detector.encoder.encode([["cut", "a", c, "pepper"] for c in colours]), strict=True)
    )
    for key, colour in enumerate(colours * 25):
        pictures[str(key)], box = shape_picture(colour, rng)
        frames.append(Frame(str(key), 96, 64, [Thing("pepper", box, [colour])], None))

    class Reader:
        def picture(self, frame):
            return pictures[frame.key]

        def words(self, frame):
            return said[frame.things[0].contexts[0]][-1:].numpy()

    task = CobeTask(detector, frames[:40], [], Reader(), [])
    train(task, Schedule(epochs=12, batch_size=4, warmup_steps=10), Compute())
    loaded, tuples = (
        CobeDetector.load(pack(task.model, detector.card), Compute()),
        [("pepper", c) for c in colours],
    )
    assert mean_of(score_tuples(detect_all(loaded, frames[40:], Reader(), tuples), frames[40:], tuples)) > 85
