"""COCO's average precision, also with some pictures counted more often than others."""

import contextlib
import io
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pycocotools import mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from showtell.models.detectors.boxes import Boxes

MATCH_IOU = 0.5
RECALLS = np.linspace(0, 1, 101)  # where COCO reads off the precision
TINY = 1e-12


def overlaps(corners: np.ndarray) -> np.ndarray:
    """[n, n]: the IoU of each box with each, as COCO computes it."""
    sized = [as_bbox(box) for box in corners.tolist()]
    return np.reshape(mask.iou(sized, sized, [0] * len(sized)), (len(sized), len(sized)))


def as_bbox(corners: Sequence[float]) -> list[float]:
    x0, y0, x1, y1 = corners
    return [x0, y0, x1 - x0, y1 - y0]


def as_coco(pictures: Sequence[Boxes], labels: Sequence[int], crowds: Sequence[Boxes] = ()) -> COCO:
    annotations: list[dict[str, Any]] = []
    for is_crowd, each_picture in enumerate((pictures, crowds)):
        for image, boxes in enumerate(each_picture):
            for bbox, label, score in zip(
                map(as_bbox, boxes.corners.tolist()),
                boxes.labels.tolist(),
                boxes.scores.tolist(),
                strict=True,
            ):
                where = {"image_id": image, "bbox": bbox, "area": bbox[2] * bbox[3], "iscrowd": is_crowd}
                # Ids start at 1, since COCOeval takes 0 for "unmatched".
                annotations.append(
                    {"id": len(annotations) + 1, "category_id": label, "score": score, **where}
                )
    coco = COCO()
    coco.dataset = {
        "images": [{"id": image} for image in range(len(pictures))],
        "categories": [{"id": label} for label in labels],
        "annotations": annotations,
    }
    coco.createIndex()
    return coco


@dataclass(frozen=True)
class Ranking:
    """One label's found boxes, best first, matched to its true boxes."""

    found_in: np.ndarray  # [found]: each box's group
    hits: np.ndarray  # [hits], rising: the places in `found_in` of the boxes that match a true one
    true_in: np.ndarray  # [true]: each true box's group

    def average_precision(self, weights: np.ndarray) -> np.ndarray:
        """In percent, [draws], with each group counted as often as `weights`, [draws, groups], says.

        A copy of a picture matches as the picture does, so COCO's sums need only be weighted.
        NaN where no true box counts.
        """
        true = weights[:, self.true_in].sum(1, keepdims=True)
        # Precision peaks at hits, so nothing else is looked at, nor any box after the last.
        counted = weights[:, self.found_in[: self.hits.max(initial=-1) + 1]]
        right, found = counted[:, self.hits].cumsum(1), counted.cumsum(1)[:, self.hits]
        best_from_here = np.maximum.accumulate((right / found.clip(TINY))[:, ::-1], axis=1)[:, ::-1]
        reached = np.searchsorted(RECALLS, right / true.clip(TINY), side="right")
        precision = (best_from_here * np.diff(reached, prepend=0)).sum(1) / len(RECALLS)
        return np.where(true[:, 0] > 0, 100 * precision, np.nan)


def rank_boxes(
    found: Sequence[Boxes], truth: Sequence[Boxes], groups: Sequence[int], crowds: Sequence[Boxes] = ()
) -> dict[int, Ranking]:
    """COCO's matching, for each label that has a true box. `groups` gives each picture's, as its video.

    A found box that lies in one of its picture's `crowds` is neither right nor wrong.
    """
    pictures_with = defaultdict(list)
    for picture, (some, true) in enumerate(zip(found, truth, strict=True)):
        for label in {*some.labels.tolist(), *true.labels.tolist()}:
            pictures_with[label].append(picture)

    def of_label(boxes: Sequence[Boxes], label: int) -> list[Boxes]:
        return [boxes[i].where(boxes[i].labels == label) for i in pictures_with[label] if boxes]

    # Label by label, since COCOeval would hold a record for every pair of picture and label.
    rankings = {}
    for label in sorted({label for boxes in truth for label in boxes.labels.tolist()}):
        with contextlib.redirect_stdout(io.StringIO()):  # pycocotools prints its progress
            found_coco = as_coco(of_label(found, label), [label])
            true_coco = as_coco(of_label(truth, label), [label], of_label(crowds, label))
            ranking = rank_label(found_coco, true_coco, [groups[i] for i in pictures_with[label]])
        if len(ranking.true_in):
            rankings[label] = ranking
    return rankings


def rank_label(found: COCO, truth: COCO, groups: Sequence[int]) -> Ranking:
    evaluation = COCOeval(truth, found, "bbox")
    params = evaluation.params
    params.iouThrs, params.maxDets = np.array([MATCH_IOU]), [100]
    params.areaRng, params.areaRngLbl = params.areaRng[:1], params.areaRngLbl[:1]
    evaluation.evaluate()

    boxes: list[tuple[float, int, bool]] = []
    true_in: list[int] = []
    for picture in evaluation.evalImgs:
        group = groups[picture["image_id"]]
        judged = zip(picture["dtScores"], picture["dtMatches"][0], picture["dtIgnore"][0], strict=True)
        boxes += [(score, group, match > 0) for score, match, ignored in judged if not ignored]
        true_in += [group for ignored in picture["gtIgnore"] if not ignored]
    scores, found_in, matched = np.reshape(boxes, (-1, 3)).T
    order = np.argsort(-scores, kind="stable")  # ties keep the pictures' order, as in pycocotools
    return Ranking(found_in[order].astype(int), np.flatnonzero(matched[order]), np.array(true_in, int))


def average_precisions(found: Sequence[Boxes], truth: Sequence[Boxes]) -> dict[int, float]:
    """COCO's AP at IoU 0.5, in percent, for each label that has a true box."""
    rankings = rank_boxes(found, truth, [0] * len(truth))
    return {label: ranking.average_precision(np.ones((1, 1))).item() for label, ranking in rankings.items()}


def weighted_map(rankings: Mapping[int, Ranking], weights: np.ndarray) -> np.ndarray:
    """[draws]: the mean AP of the labels that have a true box in the draw. NaN where none has."""
    precisions = np.array([ranking.average_precision(weights) for ranking in rankings.values()])
    return np.ma.masked_invalid(precisions).mean(0).filled(np.nan)


def mean_of(precisions: dict[int, float]) -> float | None:
    return round(float(np.mean(list(precisions.values()))), 2) if precisions else None
