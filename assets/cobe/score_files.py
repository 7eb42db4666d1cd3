"""Scores a COCO results file against a COCO truth file."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from showtell.assets.annotations.box_file import one_spelling
from showtell.assets.annotations.coco_boxes import COCO_KEYS, CocoFile, read_coco
from showtell.assets.annotations.coco_results import Detection, read_coco_results
from showtell.assets.annotations.documents import parse_json, read_document, reading
from showtell.assets.cobe.kinds import context_kinds
from showtell.assets.cobe.scoring import MAP, NOUN_MAP, Scoring, scorer_of
from showtell.assets.cobe.truth import frame_of, picture_header
from showtell.assets.errors import ShowtellError
from showtell.assets.judging import scores_of
from showtell.assets.store.folder import Row
from showtell.models.cobe.metrics import NO_CONTEXT, count_tuples
from showtell.models.detectors.boxes import Boxes


@dataclass(frozen=True)
class FileScores:
    scores: dict[str, float]
    by_kind: list[Row]
    images: int
    notes: list[str]


def score_files(truth: Path, predictions: Path, skip_unknown: bool = False) -> FileScores:
    document = parse_json(truth, read_document(truth))
    if missing := sorted(COCO_KEYS - document.keys()):
        raise ShowtellError(f"{truth} is not a COCO truth file: it has no {' or '.join(missing)}")
    coco = read_coco(truth, document)
    check_categories(truth, document, coco)
    results = read_coco_results(predictions, coco, skip_unknown)
    ids = sorted(coco.frames, key=lambda key: (str(type(key)), key))  # as pycocotools ranks equal scores
    headers = {image_id: picture_header(coco.frames[image_id], (0, 0)) for image_id in ids}
    frames = [frame_of(str(image_id), header) for image_id, header in headers.items()]

    true, notes = set(count_tuples(frames)), results.notes
    guessed = Counter(tuple_of(found) for some in results.by_image.values() for found in some)
    nouns_only = bool(guessed) and all(context == NO_CONTEXT for _, context in guessed)
    # A noun that has no tuple still counts in the noun mAP.
    bare = {(thing.noun, NO_CONTEXT) for frame in frames for thing in frame.things}
    tuples = sorted(bare.union(guessed, () if nouns_only else true))
    if true and nouns_only:
        notes.append(f"The results have no `context`, so they have a {NOUN_MAP} and no {MAP}.")
    elif true and (unseen := [pair for pair in guessed if pair not in true]):
        notes.append(
            f"{len(unseen)} of the results' {len(guessed)} tuples have no true box, such as "
            f"({', '.join(unseen[0])}). They count only in the {NOUN_MAP}."
        )

    with reading(truth, "'held_out'"):
        held_out = {(one_spelling(n), one_spelling(c)) for n, c in document.get("held_out") or ()}
    scoring = Scoring(frames, tuples, [0] * len(frames), held_out)
    place = {pair: index for index, pair in enumerate(tuples)}
    rankings = scoring.rank([as_boxes(results.by_image[image_id], place) for image_id in headers])
    by_kind = scoring.by_kind(rankings, context_kinds(headers.values(), tuples))
    return FileScores(scores_of(scorer_of(rankings), 1), by_kind, len(frames), notes)


def check_categories(path: Path, document: dict[str, Any], coco: CocoFile) -> None:
    if not any(frame.objects for frame in coco.frames.values()):
        raise ShowtellError(f"{path} has no boxes to score against.")
    used = {annotation["category_id"] for annotation in document["annotations"]}
    [(name, count)] = Counter(one_spelling(coco.labels[category]) for category in used).most_common(1)
    if count > 1:
        raise ShowtellError(f"{path}: {count} categories are named {name!r}. Merge or rename them.")


def tuple_of(found: Detection) -> tuple[str, str]:
    return found.thing.label, next(iter(found.thing.contexts), NO_CONTEXT)


def as_boxes(detections: list[Detection], place: dict[tuple[str, str], int]) -> Boxes:
    corners = np.reshape([found.thing.box for found in detections], (-1, 4))
    labels = np.array([place[tuple_of(found)] for found in detections], int)
    return Boxes(corners, labels, np.array([found.score for found in detections]))
