"""How a model's checkpoints are scored on one split, so that any two can be compared video by video."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from pydantic import ValidationError

from showtell.assets.errors import ShowtellError
from showtell.assets.fitting import WEIGHTS
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder
from showtell.models.options import Pretrained

# From how often each of the judge's videos counts, [draws, videos], to each metric in percent, [draws].
# A draw that holds nothing to score gives NaN.
Scorer = Callable[[np.ndarray], dict[str, np.ndarray]]

DRAWS, DRAWS_AT_ONCE, SEED = 1000, 50, 0
PERCENTILES = (2.5, 97.5)


class Incomparable(ShowtellError):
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


def load_checkpoint(step: Step, checkpoint: Folder, load: Callable[..., Any]) -> Any:
    """`load` takes the checkpoint's bytes, the device, and a way to find the text model that it names."""

    def relocate(model: Pretrained) -> Pretrained:
        try:
            return step.relocate(model)
        except ShowtellError as error:
            why = f"The checkpoint's text model, {model.setting}, has changed or gone since it was trained."
            raise Incomparable(why) from error

    if not checkpoint.has(WEIGHTS):
        raise Incomparable("The checkpoint has no weights in the store.")
    with step.loading():
        try:
            return load(checkpoint.read(WEIGHTS), step.compute, relocate)
        except (RuntimeError, ValidationError) as error:
            if isinstance(error, RuntimeError) and "state_dict" not in str(error):
                raise  # the machine's fault, such as a lack of memory
            raise Incomparable("The checkpoint does not fit this version's network.") from error


def rounded(value: float) -> float:
    return round(float(value), 2) + 0.0  # adding zero turns -0.0 into 0.0


def scores_of(scorer: Scorer, videos: int) -> dict[str, float]:
    return {name: rounded(values[0]) for name, values in scorer(np.ones((1, videos))).items()}


def intervals(scorer: Scorer, videos: int, centred: bool = False) -> dict[str, list[float]]:
    """95% intervals. Whole videos are drawn, since the samples of one video succeed and fail together.

    `centred` is for average precision, which rises in a draw, since that has fewer distinct boxes.
    """
    if videos < 2:
        return {}
    rng, drawn = np.random.default_rng(SEED), defaultdict[str, list[float]](list)
    for _ in range(DRAWS // DRAWS_AT_ONCE):
        weights = rng.multinomial(videos, np.full(videos, 1 / videos), DRAWS_AT_ONCE)
        for name, values in scorer(weights.astype(float)).items():
            drawn[name] += values.tolist()
    bounds = {name: np.nanpercentile(values, PERCENTILES) for name, values in drawn.items()}
    if centred:
        for name, [score] in scorer(np.ones((1, videos))).items():
            bounds[name] = (bounds[name] + score - np.nanmedian(drawn[name])).clip(0, 100)
    return {name: list(map(rounded, ends)) for name, ends in bounds.items()}


def paired(new: Scorer, old: Scorer, videos: int) -> dict[str, dict[str, float | None]]:
    """New minus old. Both are scored on each draw, so the luck of which videos were drawn cancels."""

    def difference(weights: np.ndarray) -> dict[str, np.ndarray]:
        before = old(weights)
        return {name: values - before[name] for name, values in new(weights).items()}

    bounds = intervals(difference, videos)
    return {
        name: {"difference": value, "low": low, "high": high}
        for name, value in scores_of(difference, videos).items()
        for low, high in [bounds.get(name) or (None, None)]
    }
