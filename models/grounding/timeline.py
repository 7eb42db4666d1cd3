from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

ROWS_AT_ONCE = 64  # so that they stay in the processor's cache


@dataclass(frozen=True)
class Features:
    times_s: np.ndarray  # [rows], rising: the moment that each row is centred on
    vectors: np.ndarray  # [rows, width]

    @classmethod
    def evenly(cls, vectors: np.ndarray, duration_s: float) -> Features:
        """The rows share the duration equally, and each is timed at the middle of its share."""
        return cls((np.arange(len(vectors)) + 0.5) * duration_s / len(vectors), vectors)

    def between(self, start_s: float, end_s: float) -> Features:
        """With one more row on each side, so that there is always one."""
        first, last = self.times_s.searchsorted([start_s, end_s])
        kept = slice(max(0, first - 1), last + 1)
        return Features(self.times_s[kept], self.vectors[kept])


@dataclass(frozen=True)
class Query:
    video: str
    sentence: str
    spans: Sequence[Sequence[float]]  # seconds; more than one where several answers are right
    duration_s: float


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """In float32. Training on more features than it keeps in memory does this for each sample."""
    import torch  # which widens float16 several times as fast as numpy

    rows = np.empty(vectors.shape, np.float32)
    for first in range(0, len(rows), ROWS_AT_ONCE):
        block = rows[first : first + ROWS_AT_ONCE]
        torch.from_numpy(block).copy_(torch.from_numpy(vectors[first : first + ROWS_AT_ONCE].copy()))
        block /= np.linalg.norm(block, axis=1, keepdims=True).clip(1e-12)
    return rows


class Timeline:
    """A video's features of one or more kinds, each at its own rate, to be averaged over any stretch."""

    def __init__(self, kinds: Sequence[Features], duration_s: float) -> None:
        self.duration_s = duration_s
        self.kinds = []  # for each, the [rows + 1] times between its rows, and the rows at unit length
        for kind in kinds:
            # A row holds until halfway to the next.
            edges_s = np.concatenate([[0], (kind.times_s[1:] + kind.times_s[:-1]) / 2, [duration_s]])
            self.kinds.append((edges_s.clip(0, duration_s), unit_rows(kind.vectors)))

    @property
    def step_s(self) -> float:
        """The usual time from one row to the next, in the kind that has the most rows."""
        steps_s = np.diff(max((edges_s for edges_s, _ in self.kinds), key=len))
        return float(np.median(steps_s[steps_s > 0]))

    def even_cuts(self, step_s: float) -> np.ndarray:
        """The times that part the whole video into equal stretches of about `step_s`."""
        return np.linspace(0, self.duration_s, max(1, round(self.duration_s / step_s)) + 1)

    def tokens(self, clips: int, start_s: float, end_s: float) -> np.ndarray:
        """[clips + 1, width]: the mean feature around each clip boundary between the two times."""
        cuts_s = start_s + (np.arange(clips + 2) - 0.5) * (end_s - start_s) / clips
        return self.means(cuts_s.clip(start_s, end_s))

    def means(self, cuts_s: np.ndarray) -> np.ndarray:
        """[cuts - 1, width]: the mean feature from each of these rising times to the next."""
        means = [weighted_means(edges_s, rows, cuts_s) for edges_s, rows in self.kinds]
        return means[0] if len(means) == 1 else np.concatenate(means, axis=1)


def weighted_means(edges_s: np.ndarray, rows: np.ndarray, cuts_s: np.ndarray) -> np.ndarray:
    """Adds up the rows themselves: differences of running sums would lose digits late in a long video."""
    import torch  # here, so that a stage with nothing to do does not wait for it

    # Edges and cuts together part time into pieces, each within one row and one stretch.
    marks_s = np.union1d(cuts_s, edges_s[(edges_s > cuts_s[0]) & (edges_s < cuts_s[-1])])
    row = (edges_s.searchsorted(marks_s[:-1], "right") - 1).clip(0, len(rows) - 1)
    stretch = cuts_s.searchsorted(marks_s[:-1], "right") - 1
    shares = (np.diff(marks_s) / np.diff(cuts_s)[stretch]).astype(np.float32)
    return torch.nn.functional.embedding_bag(
        torch.from_numpy(row),
        torch.from_numpy(rows),
        offsets=torch.from_numpy(marks_s.searchsorted(cuts_s[:-1])),
        mode="sum",
        per_sample_weights=torch.from_numpy(shares),
    ).numpy()
