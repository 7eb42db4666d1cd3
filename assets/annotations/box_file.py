"""Labelled boxes on pictures or video frames, whichever format they came in."""

import math
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Size = tuple[int, int | None]  # width, height
KINDS = ("noun", "verb", "adjective", "adverb")  # of a context


class BoxedObject(NamedTuple):
    label: str
    box: tuple[float, float, float, float]  # x0, y0, x1, y1 in pixels
    contexts: tuple[str, ...] = ()
    kinds: tuple[tuple[str, str], ...] = ()  # a context and its kind, where the file says


class BoxedFrame(NamedTuple):
    video: str | None
    time_s: float | None
    image: str | None  # the picture's relative path
    size: Size | None  # of the picture that the boxes are measured in, where the file says
    objects: tuple[BoxedObject, ...]
    crowds: tuple[BoxedObject, ...] = ()  # regions in which a class's objects are not boxed one by one
    spoken: tuple[str, ...] | None = None  # where narration made the boxes: no other noun has a label


def one_spelling(word: str) -> str:
    """An accent can be written in two ways, and files that must agree come from different tools."""
    return unicodedata.normalize("NFC", word.strip())


def boxed_object(label: str, corners: Iterable[float], contexts: Sequence[Any] = ()) -> BoxedObject:
    """A context is a word, or {"word": "cut", "kind": "verb"}."""
    x0, y0, x1, y1 = box = tuple(map(float, corners))
    if not all(map(math.isfinite, box)):
        raise ValueError(f"the box {box} is not all numbers")
    if not (label and isinstance(label, str)):
        raise ValueError("the box has no label")
    words = tuple(context["word"] if isinstance(context, dict) else context for context in contexts)
    if isinstance(contexts, str | dict) or not all(isinstance(word, str) for word in words):
        raise ValueError(f"contexts must be a list of words, not {contexts!r}")
    given = [context for context in contexts if isinstance(context, dict) and context.get("kind")]
    kinds = tuple((one_spelling(context["word"]), context["kind"].strip().lower()) for context in given)
    for word, kind in kinds:
        if kind not in KINDS:
            raise ValueError(f"the kind of {word!r} is {kind!r}, and not one of {', '.join(KINDS)}")
    return BoxedObject(one_spelling(label), (x0, y0, x1, y1), tuple(map(one_spelling, words)), kinds)


@dataclass
class BoxFile:
    frames: list[BoxedFrame] = field(default_factory=list)
    dropped: int = 0  # boxes without area, and those that their format marks as unusable
    clamped: int = 0  # boxes kept, cut to fit the picture
    contexts_from: str = ""  # their source, if they were derived and not written on the boxes
    notes: list[str] = field(default_factory=list)  # what the user should be told

    def fit(self, thing: BoxedObject, size: Size | None) -> list[BoxedObject]:
        """The object with its box cut to the picture, or nothing if no area is left. Counts both cases."""
        (x0, y0, x1, y1), (width, height) = thing.box, size or (None, None)
        box = (max(x0, 0.0), max(y0, 0.0), min(x1, float(width or x1)), min(y1, float(height or y1)))
        if box[0] >= box[2] or box[1] >= box[3]:
            self.dropped += 1
            return []
        self.clamped += box != thing.box
        return [thing._replace(box=box)]
