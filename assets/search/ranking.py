"""From how well each sentence and window matches a query, to ranked moments.

A lead is a time worth looking at: the middle of a sentence, or a window that matches better than its
neighbours. The grounding model can lower a lead's score but never raise it. So leads are checked best first,
until none that is left could be among the best.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from math import inf
from typing import Any

import numpy as np
import pyarrow as pa

from showtell.assets.search.sight import Trust

DOUBTED = 0.5  # the share of what is seen that still counts where the grounding model finds nothing
CLOSELY = 4  # a power of `said`: with 2, the same words but for the verb can outrank a moment that is seen
NO_SIGHT = Trust(weight=0.0, sure=1.0, stretch_s=inf)

# From a video and a stretch of it in seconds, the model's (start_s, end_s, score) there, best first.
Ground = Callable[[str, float, float], Sequence[Sequence[float]]]


@dataclass(frozen=True)
class Moment:
    video: str  # the path within the videos folder, or as it was given for a video outside the library
    start_s: float
    end_s: float
    score: float  # at most 1
    said: float  # how well the narration there matches, from 0 to 1
    seen: float  # and the picture
    text: str  # the narration there, if any
    video_id: str


@dataclass(frozen=True)
class Evidence:
    """How well the parts of one video match a query, up to 1."""

    video_id: str
    video: str
    duration_s: float
    sentences: pa.Table | None = None  # start_s, end_s and text, in order
    said: np.ndarray = field(default_factory=lambda: np.zeros(0))  # [sentences]
    seen: np.ndarray = field(default_factory=lambda: np.zeros(0))  # [windows], of equal length


@dataclass(frozen=True)
class Lead:
    evidence: Evidence
    bound: float  # its score, if the grounding model agrees
    time_s: float
    said: float
    seen: float
    sentence: int  # -1 where nothing is said


def mix(said: np.ndarray | float, seen: np.ndarray | float, weight: float) -> np.ndarray:
    """A narrator leaves things out, so a trusted picture stands in for words that are missing.

    And the model knows only what it was trained on, so words that match closely stand in for the picture.
    """
    return (1 - weight) * np.maximum(said, weight * seen) + weight * np.maximum(seen, said**CLOSELY)


def leads_in(evidence: Evidence) -> np.ndarray:
    """[4, leads]: their time_s, said, seen and sentence."""
    seen = evidence.seen.clip(0, 1)
    window_s = evidence.duration_s / max(1, len(seen))
    around = np.concatenate([[0], seen, [0]])
    times_s = (np.flatnonzero((seen > around[:-2]) & (seen >= around[2:])) + 0.5) * window_s
    sentences = np.full(len(times_s), -1)
    if evidence.sentences is not None:
        starts_s, ends_s = (evidence.sentences[name].to_numpy() for name in ("start_s", "end_s"))
        latest = starts_s.searchsorted(times_s, "right") - 1
        sentences = np.where(times_s <= ends_s[latest], latest, -1)
        within = np.flatnonzero(starts_s < evidence.duration_s)  # subtitles may run past the end
        middles_s = (starts_s + np.minimum(ends_s, evidence.duration_s))[within] / 2
        times_s, sentences = np.concatenate([times_s, middles_s]), np.concatenate([sentences, within])
    said = np.concatenate([evidence.said.clip(0, 1), [0]])[sentences]
    return np.stack(
        [times_s, said, around[1 + np.minimum(times_s // window_s, len(seen)).astype(int)], sentences]
    )


def best_first(videos: Sequence[Evidence], weight: float) -> Iterator[Lead]:
    leads = [leads_in(evidence) for evidence in videos]
    owners = np.repeat(np.arange(len(videos)), [some.shape[1] for some in leads])
    times_s, said, seen, sentences = np.concatenate([np.zeros((4, 0)), *leads], axis=1)
    bounds = mix(said, seen, weight)
    for n in np.argsort(-bounds, kind="stable"):
        yield Lead(videos[owners[n]], bounds[n], times_s[n], said[n], seen[n], int(sentences[n]))


def stretch_around(time_s: float, duration_s: float, stretch_s: float) -> tuple[float, float]:
    """From a grid, so that leads which lie near each other share one."""
    if duration_s <= stretch_s:
        return 0.0, duration_s
    start_s = min(max(0, round(2 * time_s / stretch_s) - 1) * stretch_s / 2, duration_s - stretch_s)
    return start_s, start_s + stretch_s


def settle(lead: Lead, ground: Ground, trust: Trust) -> Moment:
    """The grounding model says whether there is a moment at the lead, and where it begins and ends."""
    evidence, time_s = lead.evidence, lead.time_s
    stretch = stretch_around(time_s, evidence.duration_s, trust.stretch_s)
    guesses = ground(evidence.video_id, *stretch) if lead.seen else []
    half_s = evidence.duration_s / max(1, len(evidence.seen)) / 2
    holding = (guess for guess in guesses if guess[0] <= time_s <= guess[1])
    start_s, end_s, confidence = next(holding, (time_s - half_s, time_s + half_s, 0.0))
    seen, text = lead.seen * (DOUBTED + (1 - DOUBTED) * min(1, confidence / trust.sure)), ""
    if evidence.sentences is not None and lead.sentence >= 0:
        [row] = evidence.sentences.slice(lead.sentence, 1).to_pylist()
        text = row["text"]
        if not confidence or (1 - trust.weight) * lead.said >= trust.weight * seen:
            start_s, end_s = row["start_s"], max(row["end_s"], row["start_s"] + 1)
    numbers: tuple[Any, ...] = (
        max(0, start_s),
        min(end_s, evidence.duration_s),
        mix(lead.said, seen, trust.weight),
        lead.said,
        seen,
    )
    start_s, end_s, score, said, seen = map(float, numbers)
    return Moment(evidence.video, start_s, end_s, score, said, seen, text, evidence.video_id)


def repeats(one: Moment, other: Moment) -> bool:
    shared_s = min(one.end_s, other.end_s) - max(one.start_s, other.start_s)
    shorter_s = min(one.end_s - one.start_s, other.end_s - other.start_s)
    return one.video_id == other.video_id and shared_s > shorter_s / 2


def rank(videos: Sequence[Evidence], ground: Ground, trust: Trust, count: int, looks: float) -> list[Moment]:
    """The best moments, best first. Once it has `count`, the model is shown at most `looks` stretches."""
    look, best = cache(ground), list[Moment]()
    for lead in best_first(videos, trust.weight):
        if len(best) >= count and (lead.bound <= best[count - 1].score or look.cache_info().misses >= looks):
            break
        moment = settle(lead, look, trust)
        rivals = [other for other in best if repeats(moment, other)]
        if all(moment.score > other.score for other in rivals):
            best = sorted([*(m for m in best if m not in rivals), moment], key=lambda m: -m.score)
    return best[:count]
