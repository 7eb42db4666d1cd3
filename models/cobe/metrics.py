"""Scores for (noun, context) tuples, and the guesses that a model has to beat."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from showtell.models.detectors.boxes import Boxes
from showtell.models.detectors.metrics import MATCH_IOU, average_precisions, overlaps

Tuples = Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Thing:
    noun: str
    box: Sequence[float]  # x0, y0, x1, y1
    contexts: Sequence[str]


@dataclass(frozen=True)
class Frame:
    key: str
    width: int
    height: int
    things: Sequence[Thing]
    # Where narration is the truth, the nouns spoken here: no other has a label. None if all things are boxed.
    spoken: Sequence[str] | None


def count_tuples(frames: Sequence[Frame]) -> Counter[tuple[str, str]]:
    return Counter(
        (thing.noun, word) for frame in frames for thing in frame.things for word in thing.contexts
    )


def tuples_to_score(frames: Sequence[Frame], trained: Tuples) -> list[tuple[str, str]]:
    """An annotation set names its own tuples. Narration is scored on those that were common in training."""
    annotated = all(frame.spoken is None for frame in frames)
    return sorted(count_tuples(frames) if annotated else trained)


def true_boxes(frames: Sequence[Frame], tuples: Tuples) -> list[Boxes]:
    place = {pair: index for index, pair in enumerate(tuples)}
    truth = []
    for frame in frames:
        pairs = [(t.box, place.get((t.noun, word))) for t in frame.things for word in t.contexts]
        known = [(box, label) for box, label in pairs if label is not None]
        truth.append(Boxes.certain([box for box, _ in known], [label for _, label in known]))
    return truth


def judged_boxes(found: Sequence[Boxes], frames: Sequence[Frame], tuples: Tuples) -> list[Boxes]:
    """Without the boxes of nouns that have no label in their frame."""
    nouns = np.array([noun for noun, _ in tuples])
    return [
        boxes if frame.spoken is None else boxes.where(np.isin(nouns[boxes.labels], frame.spoken))
        for boxes, frame in zip(found, frames, strict=True)
    ]


def score_tuples(found: Sequence[Boxes], frames: Sequence[Frame], tuples: Tuples) -> dict[int, float]:
    """AP at IoU 0.5, by place in `tuples`."""
    return average_precisions(judged_boxes(found, frames, tuples), true_boxes(frames, tuples))


def nouns_of(tuples: Tuples) -> list[str]:
    return sorted({noun for noun, _ in tuples})


def noun_places(tuples: Tuples) -> np.ndarray:
    """[tuples]: the place of each one's noun in `nouns_of(tuples)`."""
    return np.searchsorted(nouns_of(tuples), [noun for noun, _ in tuples])


def true_nouns(frames: Sequence[Frame], tuples: Tuples) -> list[Boxes]:
    """Labels are places in `nouns_of(tuples)`. An object counts once, whatever its contexts."""
    place, truth = {noun: index for index, noun in enumerate(nouns_of(tuples))}, []
    for frame in frames:
        objects = dict.fromkeys((tuple(t.box), place[t.noun]) for t in frame.things if t.noun in place)
        truth.append(Boxes.certain([box for box, _ in objects], [label for _, label in objects]))
    return truth


def found_nouns(found: Sequence[Boxes], tuples: Tuples) -> list[Boxes]:
    """Plain detections from those of tuples. Labels are places in `nouns_of(tuples)`."""
    noun_of = noun_places(tuples)
    return [pool_contexts(boxes, noun_of) for boxes in found]


def pool_contexts(boxes: Boxes, noun_of: np.ndarray) -> Boxes:
    """Non-maximum suppression within each noun, where a kept box scores the sum over its contexts.

    The best context alone would rank an object low for doubt about its context, however sure its noun.
    """
    boxes = boxes.where(np.argsort(-boxes.scores, kind="stable"))
    nouns, free = noun_of[boxes.labels], np.ones(len(boxes.labels), bool)
    same_object = (overlaps(boxes.corners) > MATCH_IOU) & (nouns[:, None] == nouns)
    kept, scores = [], []
    for best in range(len(free)):
        if free[best]:
            same_object[best, best] = True  # a box without area overlaps nothing
            merged = boxes.where(free & same_object[best])
            free &= ~same_object[best]
            kept.append(best)
            scores.append(merged.scores[np.unique(merged.labels, return_index=True)[1]].sum())
    return Boxes(boxes.corners[kept], nouns[kept], np.array(scores))


def random_contexts(found: Sequence[Boxes], tuples: Tuples) -> list[Boxes]:
    """A model's own objects, each with its score shared equally among the contexts that its noun has.

    Those are the odds of a random draw. Drawing one context of k would also forfeit all but 1/k of the
    recall, which a model that scores every context never does.
    """
    noun_of, guesses = noun_places(tuples), []
    for objects in found_nouns(found, tuples):
        rows, labels = np.nonzero(objects.labels[:, None] == noun_of)
        shares = objects.scores / np.bincount(noun_of)[objects.labels]
        guesses.append(Boxes(objects.corners[rows], labels, shares[rows]))
    return guesses


def fixed_boxes(train: Sequence[Frame], frames: Sequence[Frame], tuples: Tuples) -> list[Boxes]:
    """With no look at the picture: each tuple at its noun's median place in training."""
    places = defaultdict(list)
    for frame in train:
        for thing in frame.things:
            places[thing.noun].append(np.divide(thing.box, [frame.width, frame.height] * 2))
    typical = {noun: np.median(boxes, axis=0) for noun, boxes in places.items()}
    shares = np.array([typical.get(noun, (0.25, 0.25, 0.75, 0.75)) for noun, _ in tuples])
    labels, scores = np.arange(len(tuples)), np.ones(len(tuples))
    return [Boxes(shares * ([frame.width, frame.height] * 2), labels, scores) for frame in frames]


def guessed_contexts(frames: Sequence[Frame], tuples: Tuples) -> list[Boxes]:
    """A perfect plain detector: every true box with its noun, and the contexts ranked at random."""
    rng, found = np.random.default_rng(0), []
    for frame in frames:
        pairs = [(t.box, i) for t in frame.things for i, (noun, _) in enumerate(tuples) if noun == t.noun]
        boxes = Boxes.certain([box for box, _ in pairs], [label for _, label in pairs])
        found.append(Boxes(boxes.corners, boxes.labels, rng.random(len(pairs))))
    return found
