"""Loads a checkpoint of COBE or of one of its baselines."""

from collections.abc import Sequence
from typing import Any, Protocol

from PIL import Image

from showtell.models.checkpoints import Card, Locate, unpack
from showtell.models.cobe.class_detector import ClassDetector
from showtell.models.cobe.detector import CobeDetector
from showtell.models.cobe.metrics import Tuples
from showtell.models.cobe.noun_detector import CrossedDetector, NounDetector
from showtell.models.detectors.boxes import Boxes
from showtell.models.devices import Compute
from showtell.models.options import Pretrained


class TupleDetector(Protocol):
    card: Card  # its "tuples" are those that were common in training

    def embed_tuples(self, tuples: Tuples) -> Any:
        """Whatever `detect` needs to look for these tuples."""

    def detect(self, pictures: Sequence[Image.Image], embedded: Any, /) -> list[Boxes]:
        """Labels are places in the tuples that were embedded."""


def load_network(checkpoint: bytes, compute: Compute, locate: Locate) -> CobeDetector | ClassDetector:
    """The part that can be trained further. A card without "model" is COBE's."""
    if unpack(checkpoint)[1].get("model", "cobe") == "cobe":
        return CobeDetector.load(checkpoint, compute, locate)
    return ClassDetector.load(checkpoint, compute)


def load_tuple_detector(
    checkpoint: bytes, compute: Compute, locate: Locate = lambda model: model
) -> TupleDetector:
    detector = load_network(checkpoint, compute, locate)
    if source := detector.card.get("classifier"):
        from showtell.models.cobe.classifier import Classifier

        return CrossedDetector(detector, Classifier(locate(Pretrained(**source)), compute))
    return NounDetector(detector) if detector.card.get("nouns_only") else detector
