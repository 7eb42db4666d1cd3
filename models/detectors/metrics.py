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
    sized = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])
    return np.reshape(mask.iou(sized, sized, [0] * len(sized)), (len(sized), len(sized)))


def as_coco(pictures: Sequence[Boxes], labels: Sequence[int]) -> COCO:
    annotations: list[dict[str, Any]] = []
    for image, boxes in enumerate(pictures):
        for (x0, y0, x1, y1), label, score in zip(
            boxes.corners.tolist(), boxes.labels.tolist(), boxes.scores.tolist(), strict=True
        ):
            where = {"image_id": image, "bbox": [x0, y0, x1 - x0, y1 - y0], "area": (x1 - x0) * (y1 - y0)}
            # Ids start at 1, since COCOeval takes 0 for "unmatched".
            annotations.append(
                {"id": len(annotations) + 1, "category_id": label, "score": score, "iscrowd": 0, **where}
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


def rank_boxes(found: Sequence[Boxes], truth: Sequence[Boxes], groups: Sequence[int]) -> dict[int, Ranking]:
    """COCO's matching, for each label that has a true box. `groups` gives each picture's, as its video."""
    labels = sorted({label for boxes in truth for label in boxes.labels.tolist()})
    if not labels:
        return {}
    with contextlib.redirect_stdout(io.StringIO()):  # pycocotools prints its progress
        evaluation = COCOeval(as_coco(truth, labels), as_coco(found, labels), "bbox")
        params = evaluation.params
        params.iouThrs, params.maxDets = np.array([MATCH_IOU]), [100]
        params.areaRng, params.areaRngLbl = params.areaRng[:1], params.areaRngLbl[:1]
        evaluation.evaluate()

    boxes: dict[int, list[tuple[float, int, bool]]] = defaultdict(list)
    true_in: dict[int, list[int]] = defaultdict(list)
    for picture in filter(None, evaluation.evalImgs):
        label, group = picture["category_id"], groups[picture["image_id"]]
        judged = zip(picture["dtScores"], picture["dtMatches"][0], picture["dtIgnore"][0], strict=True)
        boxes[label] += [(score, group, match > 0) for score, match, ignored in judged if not ignored]
        true_in[label] += [group for ignored in picture["gtIgnore"] if not ignored]
    rankings = {}
    for label in filter(true_in.get, labels):
        scores, found_in, matched = np.reshape(boxes[label], (-1, 3)).T
        order = np.argsort(-scores, kind="stable")  # ties keep the pictures' order, as in pycocotools
        hits = np.flatnonzero(matched[order])
        rankings[label] = Ranking(found_in[order].astype(int), hits, np.array(true_in[label]))
    return rankings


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
