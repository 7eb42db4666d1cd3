from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Features:
    times_s: np.ndarray  # [rows], rising: the moment that each row is centred on
    vectors: np.ndarray  # [rows, width]


@dataclass(frozen=True)
class Query:
    video: str
    sentence: str
    spans: Sequence[Sequence[float]]  # seconds; more than one where several answers are right
    duration_s: float


class Timeline:
    """A video's features of one or more kinds, each at its own rate, to be averaged over any stretch."""

    def __init__(self, kinds: Sequence[Features], duration_s: float) -> None:
        self.duration_s = duration_s
        self.integrals = []
        for kind in kinds:
            # A row holds until halfway to the next.
            edges = np.concatenate([[0], (kind.times_s[1:] + kind.times_s[:-1]) / 2, [duration_s]])
            edges = edges.clip(0, duration_s)
            rows = kind.vectors.astype(np.float32)
            rows /= np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-12)
            areas = np.cumsum(rows * np.diff(edges)[:, None], axis=0).astype(np.float32)
            self.integrals.append((edges, np.pad(areas, ((1, 0), (0, 0)))))

    def tokens(self, clips: int, start_s: float, end_s: float) -> np.ndarray:
        """[clips + 1, width]: the mean feature around each clip boundary between the two times."""
        cuts = (start_s + (np.arange(clips + 2) - 0.5) * (end_s - start_s) / clips).clip(start_s, end_s)
        means = []
        for edges, areas in self.integrals:
            place = np.interp(cuts, edges, np.arange(len(edges)))
            row = place.astype(int).clip(max=len(edges) - 2)
            part = (place - row).astype(np.float32)[:, None]
            at_cuts = areas[row] + part * (areas[row + 1] - areas[row])
            means.append(np.diff(at_cuts, axis=0) / np.diff(cuts).astype(np.float32)[:, None])
        return np.concatenate(means, axis=1)
