import numpy as np
import pytest

from showtell.models.grounding.timeline import Features, Timeline


def test_the_last_rows_of_three_hours_keep_their_digits():
    rows = np.random.default_rng(0).random((21_600, 4))
    timeline = Timeline([Features(np.arange(21_600) / 2 + 0.25, rows)], 10_800)
    expected = rows[-4:] / np.linalg.norm(rows[-4:], axis=1, keepdims=True)
    np.testing.assert_allclose(timeline.means(np.arange(10_798, 10_800.5, 0.5)), expected, atol=1e-6)


def test_rows_past_the_end_count_for_nothing():
    timeline = Timeline([Features(np.arange(4) + 0.5, np.eye(4))], 2)
    np.testing.assert_allclose(timeline.means(np.array([0, 2.0])), [[0.5, 0.5, 0, 0]])
    assert timeline.step_s == 1


def test_the_step_is_that_of_the_finest_kind():
    slow, fast = Features(np.arange(8.0), np.ones((8, 2))), Features(np.arange(20) * 0.4, np.ones((20, 1)))
    assert Timeline([slow, fast], 8).step_s == pytest.approx(0.4)
    assert Timeline([Features(np.zeros(1), np.ones((1, 2)))], 0.7).step_s == 0.7
