"""Labelled boxes on pictures or video frames, whichever format they came in."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

Size = tuple[int, int | None]  # width, height


class BoxedObject(NamedTuple):
    label: str
    box: tuple[float, float, float, float]  # x0, y0, x1, y1 in pixels
    contexts: tuple[str, ...] = ()


class BoxedFrame(NamedTuple):
    video: str | None
    time_s: float | None
    image: str | None  # the picture's relative path
    size: Size | None  # of the picture that the boxes are measured in, where the file says
    objects: tuple[BoxedObject, ...]


@dataclass
class BoxFile:
    frames: list[BoxedFrame] = field(default_factory=list)
    dropped: int = 0  # boxes without area, and those that their format marks as unusable
    clamped: int = 0  # boxes kept, cut to fit the picture

    def fit(
        self, label: str, corners: Iterable[float], size: Size | None, contexts: Sequence[str] = ()
    ) -> list[BoxedObject]:
        """The object with its box cut to the picture, or nothing if no area is left. Counts both cases."""
        x0, y0, x1, y1 = given = tuple(map(float, corners))
        if not all(map(math.isfinite, given)):
            raise ValueError(f"the box {given} is not all numbers")
        if not label:
            raise ValueError("the box has no label")
        if isinstance(contexts, str) or not all(isinstance(context, str) for context in contexts):
            raise ValueError(f"contexts must be a list of words, not {contexts!r}")
        width, height = size or (None, None)
        box = (max(x0, 0.0), max(y0, 0.0), min(x1, float(width or x1)), min(y1, float(height or y1)))
        if box[0] >= box[2] or box[1] >= box[3]:
            self.dropped += 1
            return []
        self.clamped += box != given
        return [BoxedObject(label, box, tuple(contexts))]
