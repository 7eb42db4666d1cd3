import numpy as np
import pytest

from showtell.models.cobe.metrics import Frame, Thing, found_nouns, shared_tuples, true_nouns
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


def test_a_noun_that_shares_no_context_is_still_looked_for():
    things = [Thing("egg", BOX, ["raw", "old"]), Thing("pan", BOX, ["cold"]), Thing("cup", BOX, ["hot"])]
    assert shared_tuples([Frame("", 99, 99, things, None)], TUPLES) == [("egg", "raw"), ("pan", "hot")]
