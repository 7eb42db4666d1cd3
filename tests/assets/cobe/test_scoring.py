import numpy as np
import pytest

from showtell.assets.cobe.kinds import context_kinds
from showtell.assets.cobe.scoring import Scoring, scorer_of
from showtell.assets.judging import scores_of
from showtell.models.cobe.metrics import Frame, Thing
from showtell.models.detectors.boxes import Boxes

BOX, ELSEWHERE = [10, 10, 30, 30], [50, 50, 70, 70]
TUPLES = [("egg", "fry"), ("egg", "raw")]
WORDS = ["fry", "fry", "fry", "raw"] * 100


def eggs():
    frames = [Frame("", 99, 99, [Thing("egg", BOX, [word])], None) for word in WORDS]
    return Scoring(frames, TUPLES, [0] * len(frames), held_out=TUPLES[1:])


def answers(sureness):
    """Always right, and with a doubtful false box."""
    return [
        Boxes(np.array([BOX, ELSEWHERE]), np.array([word == "raw"] * 2, int), np.array([sureness[word], 0.1]))
        for word in WORDS
    ]


@pytest.mark.parametrize("raw", [0.5, 0.99])
def test_a_random_context_is_right_as_often_as_it_occurs_however_sure_the_model_is_of_it(raw):
    scores = scores_of(scorer_of(eggs().by_chance(answers({"fry": 0.9, "raw": raw}))), 1)
    assert scores["noun mAP"] == 100
    assert 25 <= scores["held-out mAP"] < 30 and 75 <= scores["seen mAP"] < 80


def test_a_random_context_of_nothing_found_scores_nothing():
    assert scores_of(scorer_of(eggs().by_chance([Boxes.certain([], [])] * len(WORDS))), 1)["mAP"] == 0


def test_each_kind_has_the_mean_of_its_tuples():
    scoring = eggs()
    rankings = scoring.rank([Boxes.certain([BOX], [1])] * len(WORDS))
    assert scoring.by_kind(rankings, ["verb", "adjective"]) == [
        {"kind": "verb", "tuples": 1, "boxes": 300, "mAP": 0, "seen mAP": 0},
        {"kind": "adjective", "tuples": 1, "boxes": 100, "mAP": 25, "held-out mAP": 25},
    ]


def test_a_kind_comes_from_the_annotation_or_the_sentence_and_else_the_dictionary():
    things = [
        {"noun": "pan", "contexts": ["oil"], "sentence": "oil the pan"},
        {"noun": "wok", "contexts": ["oil"], "sentence": "put the oil in the wok"},
        {"noun": "pot", "contexts": ["oil"], "kinds": {"oil": "adjective"}},
    ]
    words = ["sliced", "cut", "gently", "knife", "chopping board", "turn on", "two"]
    tuples = [("pan", "oil"), ("wok", "oil"), ("pot", "oil"), *(("egg", word) for word in words)]
    kinds = context_kinds([{"things": things}], tuples)
    assert kinds[:3] == ["verb", "noun", "adjective"]
    assert kinds[3:] == ["adjective", "verb", "adverb", "noun", "noun", "verb", "adjective"]
