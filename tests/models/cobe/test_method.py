"""The model against the paper's text. Words come from a tiny file, so that nothing is downloaded."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn
from torchvision.ops import box_iou

from showtell.assets.settings.file import validate
from showtell.models.cobe.metrics import Frame, Thing
from showtell.models.cobe.network import nce_losses
from showtell.models.cobe.task import CobeTask
from showtell.models.detectors.torchvision_rcnn import Sampled
from showtell.models.devices import Compute
from showtell.models.options import Schedule
from showtell.models.training import rate_factor, train

LN2, LN3 = math.log(2), math.log(3)


def test_equation_1_on_two_regions_of_each_kind():
    # The words are the axes, so a region's numbers are its logits, and e to each is 1, 2 or 3.
    words = torch.eye(3)
    foreground, background = (
        torch.tensor([[LN3, LN2, 0], [0, LN2, LN3]]),
        torch.tensor([[0, 0, 0], [LN2, LN3, 0]]),
    )
    allowed = torch.tensor([[False, True, True], [True, False, True]])
    found = nce_losses(foreground, words[:2], background, words, allowed, background_logit=False)
    assert found[0].item() == pytest.approx(-math.log(3 / (3 + 2 + 1)) - math.log(2 / (2 + 1 + 3)))
    assert found[1].item() == pytest.approx(-math.log(1 / (1 + 3)) - math.log(1 / (1 + 2 + 3 + 1)))


def test_both_sums_are_divided_by_the_number_of_all_regions(tiny_cobe, monkeypatch):
    network = tiny_cobe(background_logit=False, negatives=2).network
    embeddings, deltas = torch.tensor([[LN3, 0], [0, 0], [LN2, LN3]]), torch.zeros(3, 4)
    monkeypatch.setattr(network, "embed_regions", lambda *_: (embeddings, deltas))
    monkeypatch.setattr(network, "embed_words", lambda words: words)
    sampled = Sampled({}, [], [], torch.tensor([0, -1, -1]), deltas, {})
    # The third negative makes up for the first, which is of the region's class. The background meets two.
    negatives, allowed = torch.tensor([[1.0, 0], [0, 1], [0, 1]]), torch.tensor([[False, True, True]])
    losses = network.losses(sampled, torch.tensor([[1.0, 0]]), negatives, allowed)
    assert losses["foreground"].item() == pytest.approx(-math.log(3 / (3 + 1 + 1)) / 3)
    assert losses["background"].item() == pytest.approx((math.log(1 + 1 + 1) + math.log(1 + 2 + 3)) / 3)


class Numbered:
    """A word's vector is its frame's number."""

    def picture(self, frame):
        return Image.new("RGB", (32, 32))

    def words(self, frame):
        return np.full((1, 2), int(frame.key), np.float32)


@pytest.mark.parametrize(("nouns", "expected"), [(["egg"] * 18 + ["pan", "cup"], 2048), (["egg"] * 20, 0)])
def test_each_box_meets_2048_negatives_of_other_classes_however_common_its_own(tiny_cobe, nouns, expected):
    frames = [
        Frame(str(n), 32, 32, [Thing(noun, [0, 0, 9, 9], [str(n)])], None) for n, noun in enumerate(nouns)
    ]
    task = CobeTask(tiny_cobe(negatives=2048, negatives_from="other_classes"), frames, [], Numbered(), [])
    indexes = [0, 18, 1, 19]
    _, _, negatives, allowed = task.batch(indexes, np.random.default_rng(0))
    assert allowed.sum(1).tolist() == [expected] * 4 and len(negatives) <= 2 * 2048
    for index, own in zip(indexes, allowed, strict=True):
        assert nouns[index] not in {nouns[int(number)] for number in negatives[own, 0]}


def test_no_region_on_an_unnamed_object_is_taught_as_background(tiny_cobe):
    # Both lie in the middle, so mirroring moves neither.
    frame = Frame("0", 32, 32, [Thing("egg", [12, 0, 20, 8], [])], None, unnamed=[[4, 8, 28, 32]])
    detector = tiny_cobe()
    detector.network.train().rcnn.roi_heads.fg_bg_sampler.batch_size_per_image = 10**6

    def overlaps(frame):
        task = CobeTask(detector, [frame], [], Numbered(), [])
        sampled = task.sample(task.batch([0], np.random.default_rng(0))[0])
        assert set(sampled.labels.tolist()) == {-1, 0}
        return box_iou(sampled.regions[0], torch.tensor([[4.0, 8, 28, 32]]))

    assert overlaps(frame).max() < 0.5 <= overlaps(replace(frame, unnamed=())).max()


@pytest.mark.parametrize(("scores", "kept_step"), [([50, 60, 55], 3), ([60, 55, 53], 2)])
def test_the_latest_weights_within_a_tenth_of_the_best_are_kept(tiny_cobe, scores, kept_step):
    frame = Frame("0", 32, 32, [Thing("egg", [0, 0, 9, 9], [])], None)
    task = CobeTask(tiny_cobe(), [frame], [], Numbered(), [])
    task.validate = iter(scores).__next__
    assert train(task, Schedule(epochs=3, validations=3), Compute()).kept_step == kept_step


def test_five_layers_are_trained_over_a_frozen_language_model(tiny_cobe):
    network = tiny_cobe().network
    network.embed_words(torch.randn(3, 2)).sum().backward()
    assert sum(part.weight.grad is not None for part in network.modules() if isinstance(part, nn.Linear)) == 5


@pytest.mark.parametrize(("floor", "expected"), [(0.001, [0.9975, 0.002]), (0, [0.9975, 0.002, 0.0005])])
def test_scores_are_the_softmax_of_z_f_above_the_floor(tiny_cobe, monkeypatch, floor, expected):
    network = tiny_cobe(background_logit=False, score_floor=floor).network
    region = torch.tensor([[0.0, 0, 9, 9]]), torch.tensor([[0.002, 0.9975, 0.0005]]).log() + 7
    monkeypatch.setattr(network, "candidates", lambda pictures: [region])
    [(_, labels, scores)] = network([], torch.eye(3))
    assert scores.tolist() == pytest.approx(expected, rel=1e-4) and labels.tolist()[:2] == [1, 0]


def test_the_preset_has_the_numbers_of_section_4():
    files = {f"epic.{name}": name for name in ("boxes", "images", "nouns")}
    cobe = validate({"preset": "paper"} | files).cobe
    head, network, training = cobe.head, cobe.network, cobe.training
    assert (head.width, head.negatives, head.score_floor) == (1280, 2048, 0.001)
    assert (head.negatives_from, head.background_logit, cobe.unnamed) == (
        "other_classes",
        False,
        "background",
    )
    assert (network.short_sides[0], network.short_sides[-1], network.test_proposals) == (400, 800, 1000)
    assert (training.epochs, training.max_steps, training.batch_size, training.optimizer) == (
        10,
        0,
        64,
        "sgd",
    )
    rates = [
        training.learning_rate * rate_factor(step, 9000, training) for step in (249, 499, 5999, 6000, 8000)
    ]
    assert rates == pytest.approx([5e-4, 1e-3, 1e-3, 1e-4, 1e-5])
    assert (cobe.language_model, network.backbone) == ("Salesforce/ctrl", "./model_final_68b088.pkl")
