"""How a model's checkpoints are scored on one split, so that any two can be compared video by video."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from showtell.assets.store.folder import Folder

# From how often each of the judge's videos counts, [draws, videos], to each metric in percent, [draws].
Scorer = Callable[[np.ndarray], dict[str, np.ndarray]]


class Incomparable(Exception):
    """The checkpoint cannot read today's shards. The message says why."""


class Judge(Protocol):
    """Made from a step, its shards, a split and the result folder of the checkpoint under review."""

    metric: str  # the one that decides whether a checkpoint is better
    lack: str | None  # why there is nothing to score, if so
    samples: dict[str, int]  # counts, `videos` among them

    def score(self, checkpoint: Folder) -> Scorer:
        """Any checkpoint of this model, on the same samples."""

    def baselines(self) -> dict[str, Scorer]: ...

    def details(self, result: Folder) -> dict[str, Any]:
        """Writes the reviewed checkpoint's examples and predictions, and gives more keys for the report."""
