from math import inf

import numpy as np
import pyarrow as pa
import pytest

from showtell.assets.search.ranking import NO_SIGHT, Evidence, best_first, rank, settle, stretch_around
from showtell.assets.search.shortlist import Shortlister
from showtell.assets.search.sight import LEAST_WEIGHT, Trust, weight_of
from showtell.models.grounding.retriever import Retriever
from showtell.models.grounding.timeline import Features, Timeline


def video(name, seen=(), said=()):
    """20 s long. `said` holds (start_s, end_s, cosine)."""
    rows = [{"start_s": float(a), "end_s": float(b), "text": f"at {a}"} for a, b, _ in said]
    sentences = pa.Table.from_pylist(rows) if rows else None
    return Evidence(name, name, 20.0, sentences, np.array([row[2] for row in said]), np.array(seen))


def peak(window, height):
    return np.eye(10)[window] * height


def agrees(*_):
    return [[4.5, 7.5, 0.9]]


def test_the_picture_counts_by_how_well_the_model_did():
    videos = [video("spoken", peak(2, 0.1), [(4, 8, 0.6)]), video("shown", peak(2, 0.9))]
    trusted, doubted = (rank(videos, agrees, Trust(weight, 0.5, 32), 2, inf) for weight in (0.6, 0.05))
    assert [(m.video, m.start_s, m.end_s) for m in trusted] == [("shown", 4.5, 7.5), ("spoken", 4, 8)]
    assert [m.video for m in doubted] == ["spoken", "shown"]
    assert weight_of(70, 10, 10_000) == pytest.approx(0.66, abs=0.01)
    assert weight_of(35, 10, 3) == weight_of(5, 10, 10_000) == LEAST_WEIGHT


@pytest.mark.parametrize("weight", [0.05, 0.6, 0.9])
def test_what_is_plainly_said_is_found_though_the_model_never_saw_it(weight):
    videos = [video("by chance", peak(2, 0.7), [(4, 8, 0.35)]), video("said", peak(8, 0.1), [(4, 8, 0.92)])]
    [best] = rank(videos, agrees, Trust(weight, 0.5, 32), 1, inf)
    assert (best.video, best.start_s, best.end_s) == ("said", 4, 8)


def test_the_grounding_model_overrules_the_shortlist():
    videos = [video("decoy", peak(2, 0.9)), video("true", peak(2, 0.7))]
    found = rank(videos, lambda name, *_: agrees() if name == "true" else [], Trust(0.6, 0.5, 32), 1, inf)
    assert [moment.video for moment in found] == ["true"]


def test_stopping_early_loses_nothing():
    rng, trust, looked = np.random.default_rng(0), Trust(0.5, 0.5, 32), []
    videos = [video(str(n), peak(2, rng.random()), [(4, 8, rng.random())]) for n in range(200)]
    confidences = rng.random(200)

    def ground(name, *_):
        looked.append(name)
        return [[4, 8, confidences[int(name)]]]

    found = rank(videos, ground, trust, 10, inf)
    assert len(looked) < 50
    every = sorted(((m := settle(lead, ground, trust)).score, m.video) for lead in best_first(videos, 0.5))
    assert [moment.video for moment in found] == list(dict.fromkeys(name for _, name in every[::-1]))[:10]


def test_moments_stay_within_the_video():
    found = rank([video("late", said=[(3, 3, 0.5), (18, 25, 0.9), (30, 35, 1)])], agrees, NO_SIGHT, 5, inf)
    assert [(moment.start_s, moment.end_s) for moment in found] == [(18, 20), (3, 4)]
    for time_s in np.linspace(0, 100, 41):
        start_s, end_s = stretch_around(time_s, 100, 32)
        assert 0 <= start_s <= max(0, time_s - 8) and min(100, time_s + 8) <= end_s <= 100


def test_the_retriever_pairs_new_sentences_with_new_pictures():
    rng = np.random.default_rng(0)
    looks, words, kinds = rng.normal(size=(5, 20)), rng.normal(size=(5, 100)), rng.integers(5, size=300)
    moments = Timeline([Features.evenly(looks[kinds] + rng.normal(size=(300, 20)) / 2, 600)], 600)
    sentences = words[kinds] + rng.normal(size=(300, 100))
    retriever = Retriever.unpack(Retriever.fit(moments.kinds[0][1][:200], sentences[:200]).pack())
    scores = retriever.query(sentences[200:]) @ retriever.windows(moments)[200:].T
    assert (kinds[200:][scores.argmax(1)] == kinds[200:]).mean() > 0.9


def test_the_shortlist_prefers_a_moment_that_both_indexes_like():
    names = ["gone", "said", "both", "apart", "last"]
    scores = [1, 0.9, 0.8, 0.8, 0.1]
    spoken = pa.table({"video": names, "score": scores, "start_s": [4.0] * 5, "end_s": [8.0] * 5})
    shown = pa.table({"video": ["gone", "seen", *names[2:]], "score": scores, "row": [2, 2, 2, 7, 2]})
    shortlister = Shortlister(dict.fromkeys(["seen", *names[1:]], 20.0))
    assert shortlister.choose(spoken, shown, 0.5, 1) == ["both"]
    assert shortlister.choose(spoken, None, 0, 1) == ["said"]
    assert shortlister.choose(None, shown, 0.5, 1) == ["seen"]
    assert shortlister.choose(None, None, 0.5, 1) == []
