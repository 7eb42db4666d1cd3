"""R@n at IoU m, and the guess that a model has to beat."""

from collections.abc import Sequence

import numpy as np

Spans = Sequence[Sequence[float]]  # each begins with its start and end
RANKS, THRESHOLDS = (1, 5), (0.3, 0.5, 0.7)


def overlaps(guesses: Spans | np.ndarray, truths: Spans | np.ndarray) -> np.ndarray:
    """IoU, [guesses, truths]."""
    a, b = (np.array([span[:2] for span in spans], float).reshape(-1, 2) for spans in (guesses, truths))
    shared = np.minimum(a[:, 1:], b[:, 1]) - np.maximum(a[:, :1], b[:, 0])
    whole = np.maximum(a[:, 1:], b[:, 1]) - np.minimum(a[:, :1], b[:, 0])
    return shared.clip(0) / whole.clip(1e-9)


def score_moments(guesses: Sequence[Spans], truths: Sequence[Spans]) -> dict[str, float]:
    """Percentages over queries. As in the paper, a hit needs an IoU strictly above the threshold."""
    ious = np.zeros((len(truths), max(RANKS)))
    for row, guessed, true in zip(ious, guesses, truths, strict=True):
        best = overlaps(guessed[: max(RANKS)], true).max(1)
        row[: len(best)] = best
    scores = {f"R{n}@{m}": (ious[:, :n] > m).any(1).mean() for n in RANKS for m in THRESHOLDS}
    return {
        name: round(100 * float(share), 2) for name, share in (scores | {"mIoU": ious[:, 0].mean()}).items()
    }


def fixed_guesses(training_spans: Spans, steps: int = 50, most: int = 5000) -> list[list[float]]:
    """The five spans, as shares of a video, that hit the most training moments with no look at either."""
    grid = np.stack(np.triu_indices(steps + 1, 1), 1) / steps
    ious = overlaps(grid, training_spans[:: 1 + len(training_spans) // most])
    chosen = []
    for _ in range(max(RANKS)):
        best = ((ious > 0.5).sum(1) + ious.mean(1)).argmax()  # mean IoU breaks ties
        chosen.append(grid[best].tolist())
        ious = ious * (ious[best] <= 0.5)
    return chosen
