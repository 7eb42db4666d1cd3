"""Scores for (noun, context) tuples, and the guesses that a model has to beat."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from showtell.models.detectors.boxes import Boxes
from showtell.models.detectors.metrics import average_precisions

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
