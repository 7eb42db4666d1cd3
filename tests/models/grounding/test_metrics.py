import numpy as np
import pytest

from showtell.models.grounding.metrics import query_scores, score_moments

MISS = [90, 99]


def test_each_query_is_scored_and_the_score_is_their_mean():
    guesses, truths = [[[0, 6]], [MISS, [0, 10]], []], [[[0, 10]]] * 3
    scores = query_scores(guesses, truths)
    assert scores["R1@0.5"].tolist() == [100, 0, 0]
    assert scores["R5@0.7"].tolist() == [0, 100, 0]
    assert scores["mIoU"] == pytest.approx([60, 0, 0])
    assert scores["mAP"] == pytest.approx([20, 50, 0])  # 0.6 is above two of the ten thresholds
    assert score_moments(guesses, truths)["R1@0.5"] == 33.33


@pytest.mark.parametrize(("rule", "recall", "precision"), [("gt", 0, 0), ("ge", 100, 10)])
def test_the_rule_decides_an_iou_on_the_threshold(rule, recall, precision):
    scores = score_moments([[[0, 5]]], [[[0, 10]]], rule)
    assert (scores["R1@0.5"], scores["mAP"]) == (recall, precision)


@pytest.mark.parametrize(
    ("guesses", "expected"),
    [
        ([[0, 10], [0, 10], [20, 30]], (1 + 2 / 3) / 2),  # a truth is claimed once
        ([MISS, [0, 10], [20, 30]], 2 / 3),  # precision is interpolated
        ([MISS] * 9 + [[0, 10], [20, 30]], 1 / 10 / 2),  # ten guesses count
        ([[*MISS, 0.1], [0, 10, 0.9]], 1 / 2),  # in the order of their scores
    ],
)
def test_average_precision_with_two_true_spans(guesses, expected):
    assert query_scores([guesses], [[[0, 10], [20, 30]]])["mAP"] == pytest.approx([100 * expected])


def test_arrays_and_no_queries_are_taken_but_unequal_numbers_are_not():
    assert score_moments(np.array([[[0, 10, 0.5]]]), np.array([[[0, 10]]]))["mAP"] == 100
    assert query_scores([], [])["mAP"].shape == (0,)
    with pytest.raises(ValueError, match="guesses for 1 queries and truths for 2"):
        query_scores([[MISS]], [[MISS], [MISS]])
