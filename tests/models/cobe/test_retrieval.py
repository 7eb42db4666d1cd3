import numpy as np
import pytest
import torch
from PIL import Image

from showtell.models.cobe import retrieval

# The axes are dough, fish, whole and cut.
DOUGH, CUT_DOUGH, FISH, CUT_FISH = THINGS = np.float32(
    [[1, 0, 1, 0], [1, 0, 0, 1], [0, 1, 1, 0], [0, 1, 0, 1]]
)
PICTURE = Image.fromarray(np.random.default_rng(0).integers(256, size=(64, 96, 3), dtype=np.uint8))


def rows(hits):
    return [hit.row for hit in hits]


def test_an_object_is_described_by_the_softmax_over_tuples():
    hits = retrieval.object_to_text(np.log(2) * CUT_FISH, THINGS, top=3)
    assert rows(hits) == [3, 1, 2] and [hit.score for hit in hits] == pytest.approx([4 / 9, 2 / 9, 2 / 9])
    assert retrieval.object_to_text(1e4 * FISH, THINGS, top=1) == [(2, 1)]  # no overflow


def test_words_find_the_object_that_they_describe_and_not_the_longest_vector():
    objects = np.stack([9 * FISH, 3 * CUT_FISH, -9 * CUT_DOUGH])  # the last is background
    assert (objects @ CUT_FISH).argmax() == 0
    assert rows(retrieval.text_to_objects(CUT_FISH, objects, THINGS, top=1)) == [1]
    assert retrieval.text_to_objects(CUT_FISH, objects[:0], THINGS) == []


def test_an_analogy_carries_a_change_to_another_object():
    query = retrieval.analogy(DOUGH, CUT_DOUGH, FISH)
    assert retrieval.similar_objects(query, THINGS, THINGS, top=1) == [(3, pytest.approx(0, abs=1e-6))]
    others = retrieval.similar_objects(query, THINGS, THINGS, top=2, without={3, 1})
    own, theirs = retrieval.chances(THINGS[[3, 2]], THINGS)
    assert rows(others) == [2, 0] and others[0].score == pytest.approx(own @ np.log(theirs / own), abs=1e-6)


def test_a_found_objects_vector_is_that_of_its_box_and_agrees_with_detection(tiny_cobe):
    detector = tiny_cobe()
    for weight in detector.network.rcnn.roi_heads.box_predictor.box.parameters():
        torch.nn.init.zeros_(weight)  # so that a box is its proposal
    known = retrieval.tuple_vectors(detector, [("Egg", "raw")])
    [objects] = retrieval.find_objects(detector, [PICTURE], known, min_score=0)
    [boxes] = detector.detect([PICTURE], torch.from_numpy(known))
    assert (
        objects.scores == pytest.approx(boxes.scores, abs=1e-5) and objects.corners.max() > 48
    )  # scaled back
    for corners, vector in zip(objects.corners[:3], objects.vectors, strict=False):
        assert retrieval.box_vector(detector, PICTURE, corners) == pytest.approx(vector, abs=1e-4)
    assert retrieval.find_objects(detector, [PICTURE], known, min_score=1)[0].vectors.shape == (0, 8)


def test_a_chosen_box_is_cut_to_the_picture_and_bad_queries_are_refused(tiny_cobe):
    detector = tiny_cobe()
    cut, whole = (
        retrieval.box_vector(detector, PICTURE, box) for box in ([-9, -9, 200, 200], [0, 0, 96, 64])
    )
    assert cut.tolist() == whole.tolist()
    for box in ([100, 0, 120, 9], [9, 9, 5, 20], [0, 0, np.nan, 9], [1, 2, 3]):
        with pytest.raises(ValueError, match="box"):
            retrieval.box_vector(detector, PICTURE, box)
    for tuples in ([], [(" ", "raw")]):
        with pytest.raises(ValueError, match="noun"):
            retrieval.tuple_vectors(detector, tuples)
