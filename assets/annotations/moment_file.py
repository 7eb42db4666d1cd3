"""Sentences with the times that they describe, whichever format they came in."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Split = Literal["train", "val", "test"]
SPLIT_NAMES: dict[str, Split] = {
    **{"train": "train", "training": "train", "test": "test", "testing": "test"},
    **{"val": "val", "valid": "val", "validation": "val", "dev": "val"},
}


class Moment(NamedTuple):
    video: str  # the name as the file has it
    sentence: str
    spans: tuple[tuple[float, float], ...]  # start and end in seconds; several only in QVHighlights
    duration_s: float | None = None  # of the video
    split: Split | None = None  # where the file itself says


@dataclass
class MomentFile:
    moments: list[Moment] = field(default_factory=list)
    dropped: int = 0  # rows without a video, a sentence or a span of any length
    clamped: int = 0  # rows kept, with a span cut to fit the video or one of several spans lost
    query_ids: dict[int, str] = field(default_factory=dict)  # QVHighlights' qid, by position in `moments`

    def add(
        self,
        video: str,
        sentence: str,
        spans: Iterable[Iterable[float]],
        duration_s: float | None = None,
        split: str = "",
    ) -> None:
        given = tuple((float(start), float(end)) for start, end in spans)
        if not all(math.isfinite(time) for span in given for time in span):
            raise ValueError(f"the times {given} are not all numbers")
        if duration_s is not None and not math.isfinite(duration_s):
            raise ValueError(f"the duration is {duration_s}")
        if split and split.lower() not in SPLIT_NAMES:
            raise ValueError(f"the split {split!r} is not train, val or test")
        limit = math.inf if duration_s is None else duration_s
        inside = ((max(start, 0.0), min(end, limit)) for start, end in given)
        kept = tuple((start, end) for start, end in inside if start < end)
        sentence = " ".join(sentence.split())
        if not (video and sentence and kept):
            self.dropped += 1
            return
        self.clamped += kept != given
        self.moments.append(Moment(video, sentence, kept, duration_s, SPLIT_NAMES.get(split.lower())))
