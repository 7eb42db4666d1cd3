from math import log

import numpy as np
import pytest
import torch

from showtell.models.grounding.pyramid.losses import (
    assign,
    coverage,
    diou_loss,
    focal_loss,
    levels_for,
    match_loss,
)


def test_focal_loss_follows_its_formula():
    logits, positive = torch.tensor([0.8, 0.8, 0.5]).logit(), torch.tensor([True, False, True])
    expected = [-0.5 * 0.2**2 * log(0.8), -0.5 * 0.8**2 * log(0.2), -0.5 * 0.5**2 * log(0.5)]
    assert focal_loss(logits, positive).tolist() == pytest.approx(expected, rel=1e-5)
    assert focal_loss(torch.tensor([-200.0, 200]), torch.tensor([True, True])).tolist() == [100, 0]


@pytest.mark.parametrize(
    ("guess", "truth", "expected"),
    [
        ([2, 6], [2, 6], 0),
        ([0, 4], [2, 8], 1 - 2 / 8 + (3 / 8) ** 2),
        ([3, 4], [2, 8], 1 - 1 / 6 + (1.5 / 6) ** 2),
        ([0, 1], [8, 10], 1 + (8.5 / 10) ** 2),
    ],
)
def test_diou_loss_follows_its_formula(guess, truth, expected):
    assert diou_loss(*torch.tensor([guess, truth], dtype=torch.float32)).item() == pytest.approx(expected)


def test_match_loss_follows_its_formula():
    covered = coverage(torch.tensor([[[0.5, 2], [0, 0]]]), 3)
    assert covered.tolist() == [[0.5, 1, 0]]
    expected = -(0.5 * log(0.6) + 0.5 * log(0.4) + log(0.9) + log(0.8)) / 1.5
    assert match_loss(torch.tensor([[0.6, 0.9, 0.2]]).logit(), covered).item() == pytest.approx(expected)


def points(rows, levels):
    places = [((i + 0.5) * 2**n, 2**n) for n in range(levels) for i in range(-(-rows // 2**n))]
    return torch.tensor(places).T


def test_points_near_the_middle_answer_at_the_levels_that_suit_the_length():
    centres, strides = points(32, 3)
    positive, truths = assign(centres, strides, torch.tensor([[[4.0, 10], [20.1, 20.2], [0, 0]]]))
    assert centres[positive[0]].tolist() == [5.5, 6.5, 7.5, 8.5, 20.5, 5, 7, 9]
    assert truths[positive][:, 0].tolist() == pytest.approx([4] * 4 + [20.1] + [4] * 3)


@pytest.mark.parametrize("levels", [1, 3, 8])
def test_a_moment_of_any_length_has_a_point(levels):
    rng = np.random.default_rng(0)
    lengths = np.geomspace(0.01, 99, 300)
    starts = rng.random(300) * (99 - lengths)
    spans = torch.tensor(np.stack([starts, starts + lengths], 1)[:, None])
    assert assign(*points(99, levels), spans)[0].any(1).all()


def test_each_doubling_of_the_longest_moment_adds_a_level():
    assert [levels_for(rows) for rows in (0.1, 7.9, 8, 15.9, 16, 2048)] == [1, 1, 2, 2, 3, 10]
