"""From a guess at every point to a few distinct moments."""

import numpy as np

from showtell.models.grounding.metrics import overlaps

VOTING_IOU = 0.7


def span_means(values: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """The mean of `values` [rows] over each of `spans` [spans, 2], which are in rows and have a length."""
    sums = np.concatenate([[0], values.cumsum(dtype=np.float64)])
    return (np.diff(np.interp(spans, np.arange(len(sums)), sums)) / np.diff(spans))[:, 0]


def soft_nms(spans: np.ndarray, scores: np.ndarray, sigma: float, count: int) -> list[list[float]]:
    """Up to `count` of (start, end, score), best first.

    Every span must have a length. Each choice lowers the other scores by exp(-IoU^2 / sigma). Those that
    nearly repeat it are dropped instead, after a vote on its ends.
    """
    chosen: list[list[float]] = []
    while len(spans) and len(chosen) < count:
        best = scores.argmax()
        ious = overlaps(spans[best : best + 1], spans)[0]
        voters = ious >= VOTING_IOU
        ends = np.average(spans[voters], axis=0, weights=scores[voters] + 1e-30)
        ends = ends.clip(max=spans[voters].max())  # rounding could take it past the end of the video
        chosen.append([*ends.tolist(), float(scores[best])])
        spans, scores = spans[~voters], (scores * np.exp(-(ious**2) / sigma))[~voters]
    return chosen
