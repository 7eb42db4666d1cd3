"""Which of a model's answers a report shows."""

from collections.abc import Sequence

import numpy as np

EXAMPLES = "examples.jpg"  # one picture for Dagster's UI
SPREAD, EXTREMES = 12, 6


def spread(count: int) -> list[int]:
    """Places at even steps, from the first to the last."""
    return np.unique(np.linspace(0, count - 1, SPREAD, dtype=int)).tolist()


def extremes(ranked: Sequence[int], videos: Sequence[object]) -> dict[str, list[int]]:
    """The best and the worst of samples ranked best first. `videos` gives each sample's video."""
    half = (len(ranked) + 1) // 2
    return {"best": varied(ranked[:half], videos), "worst": varied(ranked[half:][::-1], videos)}


def varied(ranked: Sequence[int], videos: Sequence[object]) -> list[int]:
    """The first few. Among close runners-up other videos go first, since neighbouring frames look alike."""
    close, firsts = ranked[: max(EXTREMES, len(ranked) // 4)], dict[object, int]()
    for sample in close:
        firsts.setdefault(videos[sample], sample)
    chosen = list(dict.fromkeys([*firsts.values(), *close]))[:EXTREMES]
    return [sample for sample in close if sample in chosen]
