"""A report's truth and predictions in COCO's formats, which `showtell score objects` reads."""

import json
from collections.abc import Sequence

from showtell.assets.cobe.scoring import Scoring
from showtell.assets.cobe.truth import Scene, Truth
from showtell.assets.store.folder import Folder, Row
from showtell.models.cobe.metrics import judged_boxes, nouns_of
from showtell.models.detectors.boxes import Boxes
from showtell.models.detectors.metrics import as_bbox

TRUTH, PREDICTIONS = "truth.json", "predictions.json"


def write_coco_files(
    result: Folder, truth: Truth, scoring: Scoring, kinds: Sequence[str], found: Sequence[Boxes]
) -> None:
    """Only what was scored, and unrounded, so that the files give the report's own figures."""
    ids = {noun: number for number, noun in enumerate(nouns_of(scoring.tuples), 1)}
    document = {
        "info": {"description": f"The truth is {truth.description}."},
        "images": [image_row(number, scene) for number, scene in enumerate(truth.scenes, 1)],
        "categories": [{"id": number, "name": noun} for noun, number in ids.items()],
        "annotations": annotation_rows(scoring, kinds, ids),
        "held_out": sorted(scoring.held_out),
    }
    results = [
        {
            "image_id": image,
            "category_id": ids[noun],
            "context": context,
            "bbox": as_bbox(box),
            "score": score,
        }
        for image, boxes in enumerate(judged_boxes(found, scoring.frames, scoring.tuples), 1)
        for box, label, score in zip(boxes.corners.tolist(), boxes.labels, boxes.scores.tolist(), strict=True)
        for noun, context in [scoring.tuples[label]]
    ]
    result.write(TRUTH, json.dumps(document).encode())
    result.write(PREDICTIONS, json.dumps(results).encode())


def image_row(number: int, scene: Scene) -> Row:
    given = ("file_name", "width", "height", "time_s", "spoken")
    row = {"id": number} | {key: scene.header[key] for key in given if scene.header.get(key) is not None}
    return row | ({"video": scene.video} if "time_s" in row else {})


def annotation_rows(scoring: Scoring, kinds: Sequence[str], ids: dict[str, int]) -> list[Row]:
    kind_of, rows = dict(zip(scoring.tuples, kinds, strict=True)), list[Row]()
    for image, frame in enumerate(scoring.frames, 1):
        for is_crowd, things in enumerate((frame.things, frame.crowds)):
            for thing in (thing for thing in things if thing.noun in ids):
                bbox, scored = as_bbox(thing.box), [c for c in thing.contexts if (thing.noun, c) in kind_of]
                rows.append(
                    {"id": len(rows) + 1, "image_id": image, "category_id": ids[thing.noun], "bbox": bbox}
                    | {"area": bbox[2] * bbox[3], "iscrowd": is_crowd}
                    | {"contexts": [{"word": word, "kind": kind_of[thing.noun, word]} for word in scored]}
                )
    return rows
