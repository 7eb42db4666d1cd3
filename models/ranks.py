"""The processes that train one model together, and what they exchange. They are PyTorch's process group."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed, nn


class RankLost(ConnectionError):
    """Another rank has ended, or has not answered in time."""


@contextmanager
def exchanging() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:  # gloo has no kind of its own
        raise RankLost(f"Another rank has stopped or cannot be reached ({error})") from error


@dataclass(frozen=True)
class Ranks:
    """Every rank must make the same exchanges, in the same order. A rank that is alone makes none."""

    rank: int = 0
    count: int = 1

    def from_first[Result](self, value: Result) -> Result:
        """Rank 0's value."""
        values = [value]
        if self.count > 1:
            with exchanging():
                distributed.broadcast_object_list(values, 0)
        return values[0]

    def from_each[Result](self, value: Result) -> list[Result]:
        """In order of rank. Tensors in it must be on the CPU."""
        values = [value] * self.count
        if self.count > 1:
            with exchanging():
                distributed.all_gather_object(values, value)
        return values

    def total(self, tensor: Tensor) -> Tensor:
        """The sum over ranks, in place."""
        if self.count > 1:
            with exchanging():
                distributed.all_reduce(tensor)
        return tensor

    def on_any(self, flags: Sequence[bool]) -> list[bool]:
        return self.total(torch.tensor(flags, dtype=torch.int32)).bool().tolist()

    def add_up(self, parameters: Sequence[nn.Parameter], terms: Tensor) -> Tensor:
        """Sums the gradients in place, and gives the sum of the loss terms.

        Not by DistributedDataParallel, which follows `forward`: tasks reach their losses by other methods.
        """
        if self.count == 1:
            return terms
        # A weight that no rank used keeps its None, so that the optimiser passes over it.
        is_used = self.on_any([parameter.grad is not None for parameter in parameters])
        gradients = []
        for parameter in (parameter for parameter, used in zip(parameters, is_used, strict=True) if used):
            parameter.grad = torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
            gradients.append(parameter.grad)
        own = [*gradients, terms]
        sums = self.total(torch.cat([tensor.flatten() for tensor in own])).split([t.numel() for t in own])
        for tensor, summed in zip(own, sums, strict=True):
            tensor.copy_(summed.view(tensor.shape))
        return terms

    def reseed(self, seed: int, step: int, device: str) -> None:
        """Each rank gets dropout and noise of its own, and a save needs no rank's random state."""
        if self.count > 1:
            own = int(np.random.default_rng([seed, 2, step, self.rank]).integers(2**63))
            torch.default_generator.manual_seed(own)
            if device != "cpu":
                torch.cuda.manual_seed(own)

    @contextmanager
    def sharing_out(self) -> Iterator[None]:
        token = SHARING.set(self)
        try:
            yield
        finally:
            SHARING.reset(token)


ALONE = Ranks()
SHARING = ContextVar("the ranks that are validating", default=ALONE)


def shared_out[Item, Result](work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`work` of each item, in order. In a validation on several ranks, each item is worked on by just one."""
    ranks = SHARING.get()
    results: list[Any] = [None] * len(items)
    own = [work(item) for item in items[ranks.rank :: ranks.count]]
    for rank, share in enumerate(ranks.from_each(own)):
        results[rank :: ranks.count] = share
    return results
