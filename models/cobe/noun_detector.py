"""Tuples from a detector that knows only nouns: alone, or crossed with a classifier's top five."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from showtell.models.cobe.metrics import NO_CONTEXT, Tuples, noun_places, nouns_of
from showtell.models.detectors.boxes import Boxes

if TYPE_CHECKING:
    from showtell.models.cobe.classifier import Classifier
    from showtell.models.cobe.loading import TupleDetector

TOP_LABELS = 5


@dataclass(frozen=True)
class Asked:
    tuples: Tuples
    nouns: Any  # as the inner detector embeds them


class NounDetector:
    """Shares a box's score equally among the tuples of its noun."""

    def __init__(self, detector: TupleDetector) -> None:
        self.detector, self.card = detector, detector.card

    def embed_tuples(self, tuples: Tuples) -> Asked:
        return Asked(tuples, self.detector.embed_tuples([(noun, NO_CONTEXT) for noun in nouns_of(tuples)]))

    def detect(self, pictures: Sequence[Image.Image], asked: Asked) -> list[Boxes]:
        return [self.detect_one(picture, asked, self.odds([picture], asked.tuples)) for picture in pictures]

    def odds(self, clip: Sequence[Image.Image], tuples: Tuples) -> np.ndarray:
        """[tuples]: how likely each context is, given its noun."""
        noun_of = noun_places(tuples)
        return 1 / np.bincount(noun_of)[noun_of]

    def detect_one(self, picture: Image.Image, asked: Asked, odds: np.ndarray) -> Boxes:
        [nouns] = self.detector.detect([picture], asked.nouns)
        rows, labels = np.nonzero((nouns.labels[:, None] == noun_places(asked.tuples)) & (odds > 0))
        return Boxes(nouns.corners[rows], labels, nouns.scores[rows] * odds[labels])


class CrossedDetector(NounDetector):
    """The paper's section 5.2. The card's `label_words` gives the contexts that each label stands for."""

    def __init__(self, detector: TupleDetector, classifier: Classifier) -> None:
        super().__init__(detector)
        self.classifier = classifier

    def odds(self, clip: Sequence[Image.Image], tuples: Tuples) -> np.ndarray:
        """The probability of the top labels that name the context. A video classifier needs a whole clip."""
        probabilities, by_word = self.classifier.classify(clip), dict[str, float]()
        for label in np.argsort(-probabilities)[:TOP_LABELS]:
            for word in self.card["label_words"][label]:
                by_word[word] = by_word.get(word, 0.0) + probabilities[label]
        return np.array([by_word.get(context, 0.0) for _, context in tuples])
