import contextlib
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from showtell.models.detectors.boxes import Boxes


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


def average_precisions(found: Sequence[Boxes], truth: Sequence[Boxes]) -> dict[int, float]:
    """COCO's AP at IoU 0.5, in percent, for each label that has a true box."""
    labels = sorted({label for boxes in truth for label in boxes.labels.tolist()})
    if not labels:
        return {}
    with contextlib.redirect_stdout(io.StringIO()):  # pycocotools prints its progress
        evaluation = COCOeval(as_coco(truth, labels), as_coco(found, labels), "bbox")
        params = evaluation.params
        params.iouThrs, params.maxDets = np.array([0.5]), [100]
        params.areaRng, params.areaRngLbl = params.areaRng[:1], params.areaRngLbl[:1]
        evaluation.evaluate()
        evaluation.accumulate()
    precision = evaluation.eval["precision"][0, :, :, 0, 0]  # [recall points, labels]
    return dict(zip(labels, (100 * precision.mean(0)).tolist(), strict=True))


def mean_of(precisions: dict[int, float]) -> float | None:
    return round(float(np.mean(list(precisions.values()))), 2) if precisions else None
