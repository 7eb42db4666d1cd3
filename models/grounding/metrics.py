"""R@n at IoU m, mean IoU and mAP, and the guess that a model has to beat."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

Spans = Sequence[Sequence[float]]  # each is a start, an end and perhaps a score; guesses come best first
IouRule = Literal["gt", "ge"]  # a hit's IoU is above the threshold (the paper), or at least it (QVHighlights)
RANKS, THRESHOLDS = (1, 5), (0.3, 0.5, 0.7)
AP_RANKS, AP_THRESHOLDS = 10, np.arange(50, 100, 5) / 100


def overlaps(guesses: Spans | np.ndarray, truths: Spans | np.ndarray) -> np.ndarray:
    """IoU, [guesses, truths]."""
    a, b = (np.array([span[:2] for span in spans], float).reshape(-1, 2) for spans in (guesses, truths))
    return _iou(a, b)


def query_scores(
    guesses: Sequence[Spans], truths: Sequence[Spans], rule: IouRule = "gt"
) -> dict[str, np.ndarray]:
    """Each metric for each query, in percent. A query with no guess scores 0."""
    if len(guesses) != len(truths):
        raise ValueError(f"There are guesses for {len(guesses)} queries and truths for {len(truths)}.")
    reaches = {"gt": np.greater, "ge": np.greater_equal}[rule]
    counts = np.array([len(spans) for spans in truths], int)
    guessed = _padded(guesses, AP_RANKS)
    ious = _iou(guessed, _padded(truths, counts.max(initial=1)))  # [queries, guesses, truths]
    best = ious.max(2)
    shares = {f"R{n}@{m}": reaches(best[:, :n], m).any(1) for n in RANKS for m in THRESHOLDS}
    shares["mIoU"] = best[:, 0]
    # QVHighlights' script takes recall in the order listed, but precision in the order of the scores.
    by_score = np.argsort(-guessed[..., 2], axis=1, kind="stable")
    ious = np.take_along_axis(ious, by_score[..., None], 1)
    precisions = [_average_precision(ious * reaches(ious, m), counts) for m in AP_THRESHOLDS]
    shares["mAP"] = np.mean(precisions, 0)
    return {name: 100.0 * share for name, share in shares.items()}


def score_moments(
    guesses: Sequence[Spans], truths: Sequence[Spans], rule: IouRule = "gt"
) -> dict[str, float]:
    """Percentages over queries, to two decimals."""
    return {name: round(float(each.mean()), 2) for name, each in query_scores(guesses, truths, rule).items()}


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


def _iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """[..., m, 2 or more] and [..., n, 2 or more] to [..., m, n]."""
    a, b = a[..., :, None, :], b[..., None, :, :]
    shared = np.minimum(a[..., 1], b[..., 1]) - np.maximum(a[..., 0], b[..., 0])
    whole = np.maximum(a[..., 1], b[..., 1]) - np.minimum(a[..., 0], b[..., 0])
    return shared.clip(0) / whole.clip(1e-9)


def _padded(queries: Sequence[Spans], width: int) -> np.ndarray:
    """Start, end and score, [queries, width, 3]. Padding overlaps nothing and ranks last."""
    table = np.full((len(queries), width, 3), [0, 0, -np.inf])
    for row, spans in zip(table, queries, strict=True):
        for cell, span in zip(row, spans, strict=False):
            cell[: len(span)] = span[:3]
    return table


def _average_precision(ious: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Uses up `ious`, [queries, guesses, truths], which is 0 wherever the threshold is missed."""
    queries, hits = np.arange(len(ious)), np.zeros(ious.shape[:2], bool)
    for rank in range(AP_RANKS):  # each guess claims the closest truth that is still free
        hits[:, rank] = ious[:, rank].any(1)
        claimed = ious[:, rank].argmax(1)
        ious[queries[hits[:, rank]], :, claimed[hits[:, rank]]] = 0
    precision = hits.cumsum(1) / np.arange(1, AP_RANKS + 1)
    best_from_here = np.maximum.accumulate(precision[:, ::-1], 1)[:, ::-1]
    return (best_from_here * hits).sum(1) / counts.clip(1)
