"""Scores for (noun, context) tuples, and the guesses that a model has to beat."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from showtell.models.detectors.boxes import Boxes
from showtell.models.detectors.metrics import MATCH_IOU, Ranking, average_precisions, overlaps

Tuples = Sequence[tuple[str, str]]
NO_CONTEXT = ""  # that of a plain detection
LOTTERY_DRAWS = 100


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
    crowds: Sequence[Thing] = ()  # regions where a noun's objects are not boxed one by one
    unnamed: Sequence[Sequence[float]] = ()  # for training: boxes of objects that have no word to learn


def count_tuples(frames: Sequence[Frame]) -> Counter[tuple[str, str]]:
    return Counter(
        (thing.noun, word) for frame in frames for thing in frame.things for word in thing.contexts
    )


def tuples_to_score(frames: Sequence[Frame], trained: Tuples) -> list[tuple[str, str]]:
    """An annotation set names its own tuples. Narration is scored on those that were common in training."""
    annotated = all(frame.spoken is None for frame in frames)
    return sorted(count_tuples(frames) if annotated else trained)


def shared_tuples(frames: Sequence[Frame], trained: Tuples) -> list[tuple[str, str]]:
    """Those of both. A noun of both that shares no context is looked for under all its trained ones."""
    shared = count_tuples(frames).keys() & trained
    lacking = {thing.noun for frame in frames for thing in frame.things} - {noun for noun, _ in shared}
    return sorted(shared | {(noun, context) for noun, context in trained if noun in lacking})


def labelled(rows: Sequence[tuple[Sequence[float], int]]) -> Boxes:
    """In float64, so that an IoU at the threshold falls as it does for pycocotools on the same file."""
    corners = np.array([box for box, _ in rows], float).reshape(-1, 4)
    return Boxes(corners, np.array([label for _, label in rows], int), np.ones(len(rows)))


def true_boxes(frames: Sequence[Frame], tuples: Tuples) -> list[Boxes]:
    place = {pair: index for index, pair in enumerate(tuples)}
    return [
        labelled(
            [(t.box, place[t.noun, c]) for t in frame.things for c in t.contexts if (t.noun, c) in place]
        )
        for frame in frames
    ]


def crowd_boxes(frames: Sequence[Frame], nouns: Sequence[str]) -> list[Boxes]:
    """A crowd may hold its noun in any context, so it gets each place that its noun has in `nouns`."""
    return [
        labelled(
            [(crowd.box, i) for crowd in frame.crowds for i, noun in enumerate(nouns) if noun == crowd.noun]
        )
        for frame in frames
    ]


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
    """Labels are places in `nouns_of(tuples)`. A box that is listed once for each context is one object."""
    place, truth = {noun: index for index, noun in enumerate(nouns_of(tuples))}, []
    for frame in frames:
        rows = [(tuple(thing.box), place[thing.noun]) for thing in frame.things if thing.noun in place]
        has_contexts = any(thing.contexts for thing in frame.things)
        truth.append(labelled(list(dict.fromkeys(rows)) if has_contexts else rows))
    return truth


def found_nouns(found: Sequence[Boxes], tuples: Tuples) -> list[Boxes]:
    """Plain detections from those of tuples. Labels are places in `nouns_of(tuples)`."""
    noun_of, is_plain = noun_places(tuples), np.array([context == NO_CONTEXT for _, context in tuples])
    return [
        Boxes(boxes.corners, noun_of[boxes.labels], boxes.scores)
        if is_plain[boxes.labels].all()
        else pool_contexts(boxes, noun_of)
        for boxes in found
    ]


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
            scores.append(merged.scores[np.unique(merged.labels, return_index=True)[1]].sum(dtype=float))
    return Boxes(boxes.corners[kept], nouns[kept], np.array(scores))


def every_context(found: Sequence[Boxes], tuples: Tuples) -> list[Boxes]:
    """A model's own objects, each with its score shared among all the contexts that its noun has."""
    noun_of, guesses = noun_places(tuples), []
    for objects in found_nouns(found, tuples):
        rows, labels = np.nonzero(objects.labels[:, None] == noun_of)
        shares = objects.scores / np.bincount(noun_of)[objects.labels]
        guesses.append(Boxes(objects.corners[rows], labels, shares[rows]))
    return guesses


@dataclass(frozen=True)
class Lottery(Ranking):
    """A noun's ranking, scored for one of its tuples when chance decides which hits have that context.

    The objects keep their lead over false boxes, and every context stays within reach of each. Their order
    among themselves is drawn, since a model is surer of a noun in some contexts than in others.
    """

    winners_in: np.ndarray  # [winners]: the group of each true box of the tuple that was found as its noun

    @classmethod
    def of(cls, noun: Ranking, pair: Ranking) -> Lottery:
        """`pair` ranks the same boxes as `noun`, against the tuple's truth."""
        return cls(noun.found_in, noun.hits, pair.true_in, pair.found_in[pair.hits][: len(noun.hits)])

    def average_precision(self, weights: np.ndarray) -> np.ndarray:
        rng, precisions = np.random.default_rng(0), []
        for _ in range(LOTTERY_DRAWS):
            places, found_in = (
                rng.choice(self.hits, len(self.winners_in), replace=False),
                self.found_in.copy(),
            )
            found_in[places] = self.winners_in
            precisions.append(Ranking(found_in, np.sort(places), self.true_in).average_precision(weights))
        return np.mean(precisions, axis=0)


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
