from math import exp

import numpy as np

from showtell.models.grounding.pyramid.ranking import soft_nms, span_means


def test_soft_nms_lowers_overlaps_and_lets_repeats_vote():
    spans, scores = np.array([[0, 10], [1, 10], [5, 15], [20, 30.0]]), np.array([0.9, 0.6, 0.55, 0.5])
    expected = [[0.4, 10, 0.9], [20, 30, 0.5], [5, 15, 0.55 * exp(-((1 / 3) ** 2) / 0.5)]]
    np.testing.assert_allclose(soft_nms(spans, scores, 0.5, 10), expected)
    assert len(soft_nms(spans, scores, 0.5, 2)) == 2


def test_a_span_weighs_each_row_by_its_part_in_it():
    means = span_means(np.array([1.0, 4, 10]), np.array([[0, 3], [0.5, 2], [2.2, 2.3]]))
    np.testing.assert_allclose(means, [5, 3, 10])
