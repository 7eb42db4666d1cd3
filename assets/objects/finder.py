"""A COBE checkpoint that answers in words. It needs no project and no Dagster."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Literal, NamedTuple, Self

import numpy as np

from showtell.assets.cobe.origin import Origin, find_origin
from showtell.assets.errors import ShowtellError
from showtell.assets.objects.phrases import Phrase, as_tuple
from showtell.assets.objects.picture_files import Picture, open_picture
from showtell.models.cobe import retrieval
from showtell.models.cobe.metrics import NO_CONTEXT, nouns_of

if TYPE_CHECKING:
    from showtell.models.devices import Compute

Box = tuple[float, float, float, float]  # x0, y0, x1, y1 in the upright picture's pixels

# Both were chosen on the demo's val videos.
MIN_SCORE = 0.05
MIN_SHARE = 0.5  # of the likeliest tuple's chance, for a trained tuple that was asked for
LABELS = 3


class Label(NamedTuple):
    noun: str
    context: str
    score: float  # the chance of this tuple among all, given that there is an object

    def __str__(self) -> str:
        return f"{self.noun}, {self.context}" if self.context else self.noun


@dataclass(frozen=True)
class Detection:
    box: Box
    score: float  # the chance that it is an object, and not background
    labels: tuple[Label, ...]  # the best first


@dataclass(frozen=True)
class Vocabulary:
    """The trained tuples, and then any others that were asked for."""

    tuples: list[tuple[str, str]]
    vectors: np.ndarray  # [tuples, width]
    asked: list[int]  # rows; empty for all


class ObjectFinder:
    """One may be shared by threads, whose calls to the networks take turns."""

    def __init__(self, origin: Origin, compute: Compute) -> None:
        from showtell.models.cobe.detector import CobeDetector
        from showtell.models.text_encoders import TransformerWords

        loaded = origin.load(compute)
        detector = getattr(loaded, "detector", loaded)
        if not isinstance(detector, CobeDetector):
            raise ShowtellError(f"{origin.name} is a baseline with fixed classes. Set cobe.model = cobe.")
        if isinstance(detector.encoder, TransformerWords):
            # An index and its queries must have the same words, on whichever machines they are made.
            detector.encoder.compute = replace(compute, precision="float32")
        self.detector, self.turn = detector, Lock()
        self.tuples: list[tuple[str, str]] = [(noun, context) for noun, context in detector.card["tuples"]]
        if detector.card.get("nouns_only"):
            self.tuples = [(noun, NO_CONTEXT) for noun in nouns_of(self.tuples)]
        self.nouns = set(nouns_of(self.tuples))
        self.known = self.tuple_vectors(self.tuples)

    @classmethod
    def load(
        cls,
        checkpoint: str | os.PathLike[str],
        device: str = "auto",
        precision: Literal["auto", "float32", "bfloat16"] = "auto",
    ) -> Self:
        """`checkpoint` is a model.safetensors, or the folder that holds it."""
        from showtell.models.devices import choose_compute

        try:
            compute = choose_compute(device, precision)
        except (ValueError, RuntimeError) as error:
            raise ShowtellError(f"Cannot use the device {device}: {error}") from error
        return cls(find_origin(Path(checkpoint).expanduser(), None), compute)

    def detect(
        self, picture: Picture, tuples: Sequence[Phrase] | Vocabulary = (), min_score: float = MIN_SCORE
    ) -> list[Detection]:
        """The objects in a picture or its file, the surest first. With `tuples`, only those that fit one."""
        words = tuples if isinstance(tuples, Vocabulary) else self.vocabulary(tuples)
        objects = self.objects(picture, words.vectors, min_score)
        return [
            Detection(as_box(corners), rounded(score), labels)
            for corners, score, vector in zip(objects.corners, objects.scores, objects.vectors, strict=True)
            if (labels := self.labels(vector, words))
        ]

    def describe(self, picture: Picture, box: Sequence[float], top: int = LABELS) -> tuple[Label, ...]:
        """The trained tuples that best describe what is in a box."""
        return self.labels(self.box_vector(picture, box), self.vocabulary(), top)

    def vocabulary(self, tuples: Sequence[Phrase] = ()) -> Vocabulary:
        """Embeds `tuples` once, for many calls of `detect`."""
        phrases = [tuples] if isinstance(tuples, str) else tuples
        named = [as_tuple(phrase, self.nouns) for phrase in phrases]
        asked = list(dict.fromkeys(pair for each in named for pair in self.meant_by(*each)))
        if not (asked or self.tuples):
            raise ShowtellError(
                "No tuple was common when this checkpoint was trained. Name those to look for."
            )
        new = [pair for pair in asked if pair not in self.tuples]
        every, vectors = self.tuples + new, np.concatenate([self.known, self.tuple_vectors(new)])
        return Vocabulary(every, vectors, [every.index(pair) for pair in asked])

    def meant_by(self, noun: str, context: str) -> list[tuple[str, str]]:
        """A trained noun alone stands for all its tuples."""
        return [pair for pair in self.tuples if pair[0] == noun and not context] or [(noun, context)]

    def labels(self, vector: np.ndarray, words: Vocabulary, top: int = LABELS) -> tuple[Label, ...]:
        """The trained tuples always compete. Otherwise every object would be the one thing asked for."""
        hits = retrieval.object_to_text(vector, words.vectors, len(words.tuples) if words.asked else top)
        ranked = {hit.row: Label(*words.tuples[hit.row], rounded(hit.score)) for hit in hits}
        if not words.asked:
            return tuple(ranked.values())
        trained = [label for row, label in ranked.items() if row < len(self.tuples)]

        def fits(row: int, label: Label) -> bool:
            if row < len(self.tuples):
                return label.score >= MIN_SHARE * trained[0].score
            # A new tuple scores low even where it is right, so it has only to beat the other nouns.
            return label.score > next((other.score for other in trained if other.noun != label.noun), 0)

        return tuple(label for row, label in ranked.items() if row in words.asked and fits(row, label))[:top]

    def objects(self, picture: Picture, tuples: np.ndarray, min_score: float) -> retrieval.Objects:
        shown = open_picture(picture)
        with self.turn:
            return retrieval.find_objects(self.detector, [shown], tuples, min_score)[0]

    def box_vector(self, picture: Picture, box: Sequence[float]) -> np.ndarray:
        shown = open_picture(picture)
        try:
            with self.turn:
                return retrieval.box_vector(self.detector, shown, box)
        except ValueError as error:
            raise ShowtellError(f"Cannot use this box: {error}.") from error

    def tuple_vectors(self, tuples: Sequence[tuple[str, str]]) -> np.ndarray:
        if not tuples:
            return np.zeros((0, self.detector.network.head.width), np.float32)
        with self.turn:
            return retrieval.tuple_vectors(self.detector, tuples)


def rounded(score: float) -> float:
    return float(f"{score:.4g}")


def as_box(corners: Sequence[float] | np.ndarray) -> Box:
    x0, y0, x1, y1 = (round(float(value), 1) for value in corners)
    return x0, y0, x1, y1
