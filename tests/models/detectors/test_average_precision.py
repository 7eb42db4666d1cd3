import numpy as np
import pytest
from pycocotools.cocoeval import COCOeval

from showtell.models.detectors.boxes import Boxes
from showtell.models.detectors.metrics import as_coco, average_precisions, rank_boxes, weighted_map

LABELS, VIDEOS = 6, 5


def scene(seed, tied=False):
    """Found boxes, true boxes and the video of each picture. The last label is never found."""
    rng, found, truth = np.random.default_rng(seed), [], []
    for _ in range(30):
        count = rng.integers(4)
        corners = np.tile(rng.uniform(0, 80, (count, 2)), 2) + np.array([0, 0, 20, 20])
        truth.append(Boxes.certain(corners, rng.permutation(LABELS)[:count]))
        tries = 1 if tied else 3
        near = np.repeat(corners, tries, 0) + rng.uniform(-6, 6, (count * tries, 4))
        scores = np.ones(len(near)) if tied else rng.random(len(near))
        boxes = Boxes(near, np.repeat(truth[-1].labels, tries), scores)
        found.append(boxes.where(boxes.labels < LABELS - 1))
    return found, truth, np.sort(rng.integers(VIDEOS, size=30))


def official(found, truth):
    evaluation = COCOeval(as_coco(truth, range(LABELS)), as_coco(found, range(LABELS)), "bbox")
    evaluation.params.iouThrs = np.array([0.5])
    evaluation.evaluate()
    evaluation.accumulate()
    precision = evaluation.eval["precision"][0, :, :, 0, -1].mean(0)
    return {label: 100 * value for label, value in enumerate(precision) if value >= 0}


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_any_weights_give_pycocotools_score_of_the_videos_repeated(seed, tied):
    found, truth, videos = scene(seed, tied)
    assert average_precisions(found, truth) == pytest.approx(official(found, truth), abs=1e-9)

    weights = np.array([[1, 1, 1, 1, 1], [0, 3, 1, 0, 1], [5, 0, 0, 0, 0], [2, 0, 0, 2, 1]])
    for row, score in zip(weights, weighted_map(rank_boxes(found, truth, videos), weights), strict=True):
        copies = np.repeat(np.arange(len(videos)), row[videos])
        expected = official([found[i] for i in copies], [truth[i] for i in copies])
        assert score == pytest.approx(np.mean(list(expected.values())), abs=1e-9)


def test_a_draw_without_a_true_box_has_no_score():
    box, nothing = Boxes.certain([[0, 0, 9, 9]], [0]), Boxes.certain([], [])
    scores = weighted_map(rank_boxes([box, box], [box, nothing], [0, 1]), np.array([[2.0, 0], [0, 2]]))
    np.testing.assert_array_equal(scores, [100, np.nan])
