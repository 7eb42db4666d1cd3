"""The one training loop."""

import math
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from showtell.models.devices import Compute
from showtell.models.options import Schedule

MAX_GRADIENT_NORM = 10.0
LOSS_POINTS = 100


class Task(Protocol):
    """What to learn. Build `model` after `torch.manual_seed`, so that a seed fixes the whole run."""

    @property
    def model(self) -> nn.Module: ...

    def __len__(self) -> int:
        """The number of training samples."""

    def batch(self, indexes: list[int], rng: np.random.Generator) -> Any:
        """Reads and augments samples on the CPU, perhaps in another process."""

    def losses(self, batch: Any) -> dict[str, Tensor]:
        """Named terms, already weighted."""

    def validate(self) -> float | None:
        """A score to maximise, or None when there is nothing to validate on."""


@dataclass
class History:
    losses: dict[int, dict[str, float]] = field(default_factory=dict)  # by step
    validation: dict[int, float] = field(default_factory=dict)
    kept_step: int = 0


@lru_cache(maxsize=2)
def epoch_order(seed: int, epoch: int, samples: int) -> np.ndarray:
    return np.random.default_rng([seed, 0, epoch]).permutation(samples)


class Batches(Dataset):
    """Each step's batch, as a function of the seed and the step alone."""

    def __init__(self, task: Task, schedule: Schedule) -> None:
        self.task, self.seed, self.size = task, schedule.seed, min(schedule.batch_size, len(task))
        self.per_epoch = len(task) // self.size
        whole = self.per_epoch * schedule.epochs
        self.steps = min(whole, schedule.max_steps or whole)

    def __len__(self) -> int:
        return self.steps

    def __getitem__(self, step: int) -> Any:
        epoch, place = divmod(step, self.per_epoch)
        indexes = epoch_order(self.seed, epoch, len(self.task))[place * self.size : (place + 1) * self.size]
        return self.task.batch(indexes.tolist(), np.random.default_rng([self.seed, 1, step]))


def rate_factor(step: int, steps: int, schedule: Schedule) -> float:
    warmup = min(1.0, (step + 1) / max(1, schedule.warmup_steps))
    return warmup * ((1 + math.cos(math.pi * step / steps)) / 2 if schedule.decay == "cosine" else 1.0)


def build_optimizer(parameters: list[nn.Parameter], schedule: Schedule) -> torch.optim.Optimizer:
    rate, decay = schedule.learning_rate, schedule.weight_decay
    if schedule.optimizer == "sgd":
        return torch.optim.SGD(parameters, rate, momentum=0.9, weight_decay=decay)
    return torch.optim.AdamW(parameters, rate, weight_decay=decay, fused=True)


def unchanged(batch: Any) -> Any:
    return batch


def train(
    task: Task,
    schedule: Schedule,
    compute: Compute,
    track: Callable[[Iterable[Any], int], Iterable[Any]] = lambda batches, steps: batches,
) -> History:
    """Leaves the model in eval mode, with the weights that validated best."""
    model, batches, history = task.model.to(compute.device), Batches(task, schedule), History()
    steps = len(batches)
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = build_optimizer(parameters, schedule)
    rates = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: rate_factor(step, steps, schedule))
    # On a CPU, loader processes would only take cores from the network.
    workers = 0 if compute.device == "cpu" else min(8, (os.cpu_count() or 1) // 2)
    loader = DataLoader(batches, batch_size=None, collate_fn=unchanged, num_workers=workers)
    validate_at = {math.ceil(steps * (n + 1) / schedule.validations) for n in range(schedule.validations)}
    best: dict[str, Tensor] = {}
    recent = []

    model.train()
    for step, batch in enumerate(track(loader, steps), 1):
        with compute.autocast():
            losses = task.losses(batch)
        terms = torch.stack([loss.float() for loss in losses.values()])
        optimizer.zero_grad()
        terms.sum().backward()
        nn.utils.clip_grad_norm_(parameters, MAX_GRADIENT_NORM)
        optimizer.step()
        rates.step()

        recent.append(terms.detach())
        if step % math.ceil(steps / LOSS_POINTS) == 0 or step in validate_at:
            means, recent = torch.stack(recent).mean(0), []
            if not means.isfinite().all():
                raise FloatingPointError(f"the loss is not finite at step {step}")
            history.losses[step] = dict(zip(losses, means.tolist(), strict=True))
        if step in validate_at:
            model.eval()
            score = task.validate()
            if score is not None:
                history.validation[step] = score
            if score is None or score == max(history.validation.values()):
                history.kept_step = step
                best = {name: value.to("cpu", copy=True) for name, value in model.state_dict().items()}
            model.train()

    model.load_state_dict(best)
    model.eval()
    return history
