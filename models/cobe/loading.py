"""Loads a checkpoint of COBE or of one of its baselines."""

from collections.abc import Sequence
from typing import Any, Protocol

from PIL import Image

from showtell.models.checkpoints import Card, Locate
from showtell.models.cobe.detector import CobeDetector
from showtell.models.cobe.metrics import Tuples
from showtell.models.detectors.boxes import Boxes
from showtell.models.devices import Compute


class TupleDetector(Protocol):
    card: Card  # its "tuples" are those that were common in training

    def embed_tuples(self, tuples: Tuples) -> Any:
        """Whatever `detect` needs to look for these tuples."""

    def detect(self, pictures: Sequence[Image.Image], embedded: Any, /) -> list[Boxes]:
        """Labels are places in the tuples that were embedded."""


def load_tuple_detector(
    checkpoint: bytes, compute: Compute, locate: Locate = lambda model: model
) -> TupleDetector:
    return CobeDetector.load(checkpoint, compute, locate)
