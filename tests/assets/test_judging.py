import subprocess
import sys

import numpy as np
import pytest

from showtell.assets.examples import extremes
from showtell.assets.judging import intervals, paired, scores_of
from showtell.assets.sheets import legible


def mean_of(values):
    return lambda weights: {"score": weights @ values / weights.sum(1)}


def test_an_interval_is_two_standard_errors_either_side_and_the_same_each_time():
    values = np.random.default_rng(1).normal(50, 10, 400)
    reach = 1.96 * values.std() / 20
    assert scores_of(mean_of(values), 400) == {"score": round(values.mean(), 2)}
    found = intervals(mean_of(values), 400)
    assert found["score"] == pytest.approx([values.mean() - reach, values.mean() + reach], abs=0.15)
    assert intervals(mean_of(values), 400) == found


def test_pairing_cancels_the_luck_of_the_draw():
    values = np.linspace(0, 90, 20)
    assert paired(mean_of(values + 1), mean_of(values), 20) == {
        "score": {"difference": 1, "low": 1, "high": 1}
    }


def test_one_video_has_no_interval():
    new, old = mean_of(np.array([5.0])), mean_of(np.array([7.0]))
    assert intervals(new, 1) == {}
    assert paired(new, old, 1) == {"score": {"difference": -2, "low": None, "high": None}}


def test_draws_with_nothing_to_score_are_left_out():
    assert intervals(lambda weights: {"AP": np.where(weights[:, 0], 40, np.nan)}, 2) == {"AP": [40, 40]}


def test_many_videos_are_drawn_a_few_megabytes_at_a_time():
    def scorer(weights):
        assert weights.nbytes < 5e6 and (weights.sum(1) == 10_000).all()
        return {"score": weights[:, 0]}

    assert intervals(scorer, 10_000)["score"][0] == 0


@pytest.mark.parametrize(
    ("shares", "best", "worst"),
    [([0.9, 0.8, 0.2, 0.1], [0, 1], [3, 2]), ([1, 1, 1, 0.5], [0, 1, 2], [3]), ([0, 0], [], [1, 0])],
)
def test_no_miss_is_among_the_best_and_no_perfect_answer_among_the_worst(shares, best, worst):
    assert extremes(range(len(shares)), shares, "aaaa") == {"best": best, "worst": worst}


def test_examples_come_from_several_videos():
    videos = ["a"] * 10 + ["b"] * 90
    assert extremes(range(100), np.linspace(1, 0, 100), videos)["best"] == [0, 1, 2, 3, 4, 10]


def test_pictures_keep_the_scripts_that_their_font_has():
    assert legible("crème лук κρεμμύδι\n玉ねぎ بصل.mp4") == "crème лук κρεμμύδι\n… ….mp4"


def test_the_judges_and_the_page_import_no_torch():
    modules = ", ".join(
        f"showtell.assets.{name}" for name in ("grounding.judge", "cobe.judge", "report_page")
    )
    subprocess.run(
        [sys.executable, "-c", f"import sys, {modules}; assert 'torch' not in sys.modules"], check=True
    )
