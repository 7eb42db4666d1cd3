"""Which of a model's answers a report shows."""

from collections.abc import Sequence

import numpy as np

EXAMPLES = "examples.jpg"  # one picture for Dagster's UI
SPREAD, EXTREMES = 12, 6


def spread(count: int) -> list[int]:
    """Places at even steps, from the first to the last."""
    return np.unique(np.linspace(0, count - 1, SPREAD, dtype=int)).tolist()


def extremes(ranked: Sequence[int], shares: Sequence[float], videos: Sequence[str]) -> dict[str, list[int]]:
    """The best and the worst of samples ranked best first.

    `shares` says how much of each sample was right, from 0 to 1, and `videos` which video it is from.
    A total miss is never among the best, nor a perfect answer among the worst.
    """
    perfect, partly = sum(shares[i] >= 1 for i in ranked), sum(shares[i] > 0 for i in ranked)
    half = min(max((len(ranked) + 1) // 2, perfect), partly)
    return {"best": varied(ranked[:half], videos), "worst": varied(ranked[half:][::-1], videos)}


def varied(ranked: Sequence[int], videos: Sequence[str]) -> list[int]:
    """The first few. Among close runners-up other videos go first, since neighbouring frames look alike."""
    close, firsts = ranked[: max(EXTREMES, len(ranked) // 4)], dict[str, int]()
    for sample in close:
        firsts.setdefault(videos[sample], sample)
    chosen = list(dict.fromkeys([*firsts.values(), *close]))[:EXTREMES]
    return [sample for sample in close if sample in chosen]
