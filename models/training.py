"""The one training loop."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import Dataset

from showtell.models.devices import Compute
from showtell.models.loader import Stopwatch, load_batches
from showtell.models.options import Schedule
from showtell.models.ranks import ALONE, Ranks
from showtell.models.stop_signals import stops_postponed
from showtell.models.training_state import History, TrainingState

MAX_GRADIENT_NORM = 10.0
LOSS_POINTS = 100
RATE_DROPS = (6 / 9, 8 / 9)  # the shares of training after which "steps" takes a tenth, as Detectron does


class Task(Protocol):
    """What to learn. Build `model` after `torch.manual_seed`, so that a seed fixes the whole run.

    Whatever one step leaves for the next must be a parameter or buffer of `model`, or a save will lack it.
    A task may set `samples_at_once`: a larger batch then comes in parts, whose gradients are averaged.
    It may set `val_slack`: later weights are then kept unless they score that share under the best.
    On several ranks, a module that keeps something of its samples needs `gathering`, as VTC has.
    """

    @property
    def model(self) -> nn.Module: ...

    def __len__(self) -> int:
        """The number of training samples."""

    def batch(self, indexes: list[int], rng: np.random.Generator) -> Any:
        """Reads and augments samples on the CPU, ahead of time, on another thread or in another process."""

    def losses(self, batch: Any) -> dict[str, Tensor]:
        """Named terms, already weighted."""

    def validate(self) -> float | None:
        """A score to maximise, or None when there is nothing to validate on. See `ranks.shared_out`."""


class Saves(Protocol):
    """Where one training keeps its state, to go on from after a stop."""

    def latest(self) -> bytes | None: ...

    def is_due(self) -> bool: ...

    def add(self, state: TrainingState) -> None: ...


@dataclass
class Times:
    steps: Stopwatch = field(default_factory=Stopwatch)  # without validations and saves
    waits: Stopwatch = field(default_factory=Stopwatch)  # for batches, within the steps


@lru_cache(maxsize=2)
def epoch_order(seed: int, epoch: int, samples: int) -> np.ndarray:
    return np.random.default_rng([seed, 0, epoch]).permutation(samples)


class Batches(Dataset):
    """Each step's batch, or its parts in turn, as a function of the seed and the step alone.

    Ranks deal a batch among them, so neither its samples nor the number of steps depend on how many they are.
    """

    def __init__(self, task: Task, schedule: Schedule, ranks: Ranks = ALONE) -> None:
        self.task, self.seed, self.size = task, schedule.seed, min(schedule.batch_size, len(task))
        self.ranks, self.per_epoch = ranks, len(task) // self.size
        whole = self.per_epoch * schedule.epochs
        self.steps = min(whole, schedule.max_steps or whole)
        own = range(ranks.rank, self.size, ranks.count)  # places in a batch
        # A rank that gets none repeats the first sample for no weight, and so its moving averages keep step.
        self.is_spare, self.places = not own, own or range(1)
        self.parts = math.ceil(len(self.places) / getattr(task, "samples_at_once", self.size))
        self.divisor = self.parts * self.size / len(own) if own else math.inf  # of a part's losses

    def __len__(self) -> int:
        return self.steps * self.parts

    def __getitem__(self, number: int) -> Any:
        step, part = divmod(number, self.parts)
        epoch, place = divmod(step, self.per_epoch)
        indexes = epoch_order(self.seed, epoch, len(self.task))[place * self.size : (place + 1) * self.size]
        rng = np.random.default_rng([self.seed, 1, number * self.ranks.count + self.ranks.rank])
        return self.task.batch(indexes[self.places[part :: self.parts]].tolist(), rng)


def rate_factor(step: int, steps: int, schedule: Schedule) -> float:
    warmup = min(1.0, (step + 1) / max(1, schedule.warmup_steps))
    if schedule.decay == "steps":
        return warmup / 10 ** sum(step >= share * steps for share in RATE_DROPS)
    return warmup * ((1 + math.cos(math.pi * step / steps)) / 2 if schedule.decay == "cosine" else 1.0)


def build_optimizer(parameters: list[nn.Parameter], schedule: Schedule) -> torch.optim.Optimizer:
    rate, decay = schedule.learning_rate, schedule.weight_decay
    if schedule.optimizer == "sgd":
        return torch.optim.SGD(parameters, rate, momentum=0.9, weight_decay=decay)
    return torch.optim.AdamW(parameters, rate, weight_decay=decay, fused=True)


def add_gradients(task: Task, batch: Any, divisor: float, compute: Compute) -> tuple[list[str], Tensor]:
    """Of one of a step's parts. Gives the names of the loss terms, and this part's share of each."""
    with compute.autocast():
        losses = task.losses(batch)
    terms = torch.stack([loss.float() for loss in losses.values()]) / divisor
    terms.sum().backward()
    return list(losses), terms.detach()


def find_gradients(
    batches: Batches, loader: Iterator[Any], waits: Stopwatch, compute: Compute
) -> tuple[list[str], Tensor]:
    """Of this rank's share of the next batch."""
    task, ranks, parts = batches.task, batches.ranks, []
    with ExitStack() as stack:
        for module in task.model.modules() if ranks.count > 1 else ():
            if hasattr(module, "gathering"):
                stack.enter_context(module.gathering(ranks, batches.is_spare))  # type: ignore[operator]
        for _ in range(batches.parts):
            with waits.running():
                batch = next(loader)
            parts.append(add_gradients(task, batch, batches.divisor, compute))
    names, shares = zip(*parts, strict=True)
    return names[0], torch.stack(shares).sum(0)


def learn(state: TrainingState, terms: Tensor, rate: float) -> None:
    [group] = state.optimizer.param_groups
    group["lr"] = rate
    nn.utils.clip_grad_norm_(group["params"], MAX_GRADIENT_NORM)
    state.optimizer.step()
    state.recent.append(terms)
    state.step += 1


def record_losses(state: TrainingState, names: Iterable[str]) -> None:
    means, state.recent = torch.stack(state.recent).mean(0), []
    if not means.isfinite().all():
        raise FloatingPointError(f"the loss is not finite at step {state.step}")
    state.history.losses[state.step] = dict(zip(names, means.tolist(), strict=True))


def is_near_best(score: float, history: History, slack: float) -> bool:
    best = max(history.validation.values())
    return score >= best - slack * abs(best)


def keep_if_best(state: TrainingState, task: Task, ranks: Ranks) -> None:
    state.model.eval()
    with ranks.sharing_out():
        score, history = task.validate(), state.history
    if score is not None:
        history.validation[state.step] = score
    if score is None or is_near_best(score, history, getattr(task, "val_slack", 0.0)):
        history.kept_step = state.step
        state.best = {name: value.to("cpu", copy=True) for name, value in state.model.state_dict().items()}
    state.model.train()


def train(
    task: Task,
    schedule: Schedule,
    compute: Compute,
    track: Callable[[Iterable[Any], int], Iterable[Any]] = lambda steps, count: steps,
    saves: Saves | None = None,
    ranks: Ranks = ALONE,
    times: Times | None = None,
) -> History:
    """Goes on from the latest save. Leaves the model in eval mode, with the weights that validated best.

    Of several ranks, only the first has `saves`.
    """
    model, batches = task.model.to(compute.device), Batches(task, schedule, ranks)
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    state = TrainingState(model, build_optimizer(parameters, schedule), compute.device)
    if saves and (save := saves.latest()):
        state.restore(save)
        del save  # as large as several copies of the model
    if ranks.count > 1:
        state.restore(ranks.from_first(b"" if ranks.rank else state.pack()))
    steps, times = batches.steps, times or Times()
    loader = load_batches(batches, range(state.step * batches.parts, len(batches)), compute)
    validate_at = {math.ceil(steps * (n + 1) / schedule.validations) for n in range(schedule.validations)}

    model.train()
    for _ in track(range(state.step, steps), steps - state.step):
        with stops_postponed() as stops:  # only the state between two steps can be saved
            with times.steps.running():
                state.optimizer.zero_grad()
                ranks.reseed(schedule.seed, state.step, compute.device)
                names, terms = find_gradients(batches, loader, times.waits, compute)
                rate = schedule.learning_rate * rate_factor(state.step, steps, schedule)
                learn(state, ranks.add_up(parameters, terms), rate)
            if state.step % math.ceil(steps / LOSS_POINTS) == 0 or state.step in validate_at:
                record_losses(state, names)
            if state.step in validate_at:
                keep_if_best(state, task, ranks)
            [is_stopping] = ranks.on_any([bool(stops)])
            if saves and (is_stopping or stops or saves.is_due()):
                saves.add(state)

    model.load_state_dict(state.best)
    model.eval()
    return state.history
