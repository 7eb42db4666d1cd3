import numpy as np
import pytest

from showtell.models.cobe.metrics import Frame, Thing, found_nouns, random_contexts, score_tuples, true_nouns
from showtell.models.detectors.boxes import Boxes

BOX, NEAR, ELSEWHERE = [10, 10, 30, 30], [11, 10, 31, 30], [50, 50, 70, 70]
TUPLES = [("egg", "fried"), ("egg", "raw"), ("pan", "hot")]


def boxes(*rows):
    return Boxes(*map(np.array, zip(*rows, strict=True)))


def test_an_objects_contexts_add_up_and_each_counts_once():
    found = boxes((ELSEWHERE, 0, 0.6), (NEAR, 1, 0.4), (BOX, 0, 0.5), (NEAR, 0, 0.3), (BOX, 2, 0.1))
    objects, nothing = found_nouns([found, Boxes.certain([], [])], TUPLES)
    assert objects.corners.tolist() == [ELSEWHERE, BOX, BOX] and objects.labels.tolist() == [0, 0, 1]
    assert objects.scores == pytest.approx([0.6, 0.9, 0.1]) and not len(nothing.labels)


def test_a_true_object_counts_once_whatever_its_contexts():
    things = [Thing("egg", BOX, ["raw"]), Thing("egg", BOX, ["old"]), Thing("pan", NEAR, [])]
    [truth] = true_nouns([Frame("", 99, 99, [*things, Thing("cup", BOX, [])], None)], TUPLES)
    assert truth.labels.tolist() == [0, 1]


def test_a_random_context_is_right_as_often_as_the_context_occurs():
    words = ["fried", "fried", "fried", "raw"] * 100
    frames = [Frame("", 99, 99, [Thing("egg", BOX, [word])], None) for word in words]
    perfect = [boxes((BOX, int(word == "raw"), 0.9)) for word in words]
    guesses = random_contexts(perfect, TUPLES)
    assert score_tuples(guesses, frames, TUPLES) == pytest.approx({0: 75, 1: 25}, abs=1.5)
    assert found_nouns(guesses, TUPLES)[0].scores == pytest.approx([0.9])
