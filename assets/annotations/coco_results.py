"""COCO's results files: a list of scored boxes, each with an optional `context`."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from showtell.assets.annotations.box_file import BoxedObject, boxed_object
from showtell.assets.annotations.coco_boxes import CocoFile, corners_of
from showtell.assets.annotations.documents import load_json, read_document, reading
from showtell.assets.errors import ShowtellError

FAR_OUTSIDE = 1.1  # times the picture's side


class Detection(NamedTuple):
    thing: BoxedObject  # with one context, or none
    score: float


@dataclass
class CocoResults:
    by_image: dict[Any, list[Detection]] = field(default_factory=lambda: defaultdict(list))
    notes: list[str] = field(default_factory=list)


def read_coco_results(path: Path, truth: CocoFile, skip_unknown: bool) -> CocoResults:
    rows = load_json(path, read_document(path))
    if not isinstance(rows, list):
        raise ShowtellError(f"{path}: expected a list of results in square brackets. Is this the truth?")
    results, unknown = CocoResults(), Counter[str]()
    for index, row in enumerate(rows):
        with reading(path, f"result {index}"):
            if not isinstance(row, dict):
                raise ValueError(f"expected image_id, category_id, bbox and score in braces, not {row!r}")
            if bool(row.get("context")) != bool(rows[0].get("context")):
                raise ValueError("either every result has a `context`, or none has")
            if stranger := _unknown_id(row, truth):
                if not skip_unknown:
                    raise ValueError(f"the truth has no {stranger}. --skip-unknown leaves such results out")
                unknown[stranger] += 1
            else:
                results.by_image[row["image_id"]].append(_detection(row, truth))
    if unknown:
        results.notes.append(
            f"{unknown.total()} of {len(rows)} results were left out for ids that the truth lacks, "
            f"such as {next(iter(unknown))}."
        )
    results.notes += _doubts(results, truth)
    return results


def _unknown_id(row: dict[str, Any], truth: CocoFile) -> str | None:
    for kind, known in (("image", truth.frames), ("category", truth.labels)):
        if (given := row[f"{kind}_id"]) not in known:
            twin = int(given) if isinstance(given, str) and given.isdecimal() else str(given)
            if twin in known:  # skipping these would give a score of zero
                raise ValueError(f"{kind}_id is {given!r} here and {twin!r} in the truth. Write them alike")
            return f"{kind} {given!r}"
    return None


def _detection(row: dict[str, Any], truth: CocoFile) -> Detection:
    context, score = row.get("context") or "", float(row["score"])
    if "contexts" in row or not isinstance(context, str):
        raise ValueError("a result has one `context`, a word. Give each context a result of its own")
    if not math.isfinite(score):
        raise ValueError(f"the score is {score}")
    contexts = [context] if context else []
    thing = boxed_object(truth.labels[row["category_id"]], corners_of(row["bbox"]), contexts)
    x0, y0, x1, y1 = thing.box
    if x1 < x0 or y1 < y0:
        raise ValueError(f"bbox is [x, y, width, height], and {row['bbox']} has a negative size")
    return Detection(thing, score)


def _doubts(results: CocoResults, truth: CocoFile) -> list[str]:
    """Signs of mistakes that leave a file valid, and its score low."""
    far_corners = [
        (found.thing.box[2:], truth.frames[image_id].size or (None, None))
        for image_id, detections in results.by_image.items()
        for found in detections
    ]
    if not far_corners:
        return ["There are no results to score."]
    if all(max(corner) <= 2 for corner, _ in far_corners):
        return ["Every box is in the picture's first two pixels. bbox is in pixels, not shares of a side."]
    outside = sum(
        any(side and x > FAR_OUTSIDE * side for x, side in zip(corner, size, strict=True))
        for corner, size in far_corners
    )
    hint = "bbox is [x, y, width, height], in the pixels of the truth's images."
    return [f"{outside} of {len(far_corners)} boxes reach far outside their picture. {hint}"] * bool(outside)
