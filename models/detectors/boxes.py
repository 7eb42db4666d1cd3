from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from PIL import Image


@dataclass(frozen=True)
class Boxes:
    """The objects in one picture."""

    corners: np.ndarray  # [n, 4]: x0, y0, x1, y1 in the picture's pixels
    labels: np.ndarray  # [n]: places in a list of names, from 0
    scores: np.ndarray  # [n]

    @classmethod
    def certain(cls, corners: Sequence[Sequence[float]], labels: Sequence[int]) -> Boxes:
        return cls(np.array(corners, np.float32).reshape(-1, 4), np.array(labels, int), np.ones(len(labels)))

    def where(self, keep: np.ndarray) -> Boxes:
        return Boxes(self.corners[keep], self.labels[keep], self.scores[keep])


class Detector(Protocol):
    def detect(self, pictures: Sequence[Image.Image], min_score: float) -> list[Boxes]:
        """Pictures of one size, so that no padding lets one change another's boxes."""
