"""Runs one network for many threads, each of which reads a video, and keeps the device busy."""

import logging
import math
import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import torch

from showtell.models.devices import Compute
from showtell.models.gpu_memory import is_out_of_gpu_memory

# Each lane holds a batch's activations, and all share Python's lock. Further cores make the lanes wider.
MOST_LANES = 8


@dataclass(eq=False)
class Group:
    """Neighbours from one caller."""

    items: list[Any]
    shape: Hashable
    results: Future[list[Any]] = field(default_factory=Future)


class Batcher[Item, Result]:
    """On a CPU each core runs a group of its own: that is faster than all cores sharing each layer, and no
    result depends on what else is being run. A GPU takes the waiting groups of one shape as one batch.
    """

    def __init__(
        self,
        network: Callable[[list[Item]], Iterable[Result]],
        compute: Compute,
        group_size: int,
        gpu_batch: int,
        shape: Callable[[Item], Hashable] = lambda item: None,
    ) -> None:
        """`network` gives a result for each item. The items of one call to `map` must share a `shape`."""
        self.network, self.shape, self.group_size = network, shape, group_size
        self.merges = compute.device != "cpu"
        self.batch_size = gpu_batch if self.merges else group_size
        cores = torch.get_num_threads()
        width = cores if self.merges else math.ceil(cores / MOST_LANES)
        self.lanes = start_lanes(cores // width, width)
        self.groups_ahead = 2 * (cores // width) * math.ceil(self.batch_size / group_size)  # of all callers
        self.waiting: list[Group] = []
        self.callers, self.lock = 0, threading.Lock()

    def map(self, items: Iterable[Item]) -> Iterator[tuple[Item, Result]]:
        """Each item with its result, in order. The next items are read while the network runs."""
        items, ahead = iter(items), deque[Group]()
        with self.lock:
            self.callers += 1
        try:
            while True:
                room = max(2, self.groups_ahead // self.callers) - len(ahead)
                if room > 0 and (some := list(islice(items, self.group_size))):
                    ahead.append(self.submit(some))
                elif ahead:
                    group = ahead.popleft()
                    # Copied: kept where a lane made them, small results split its free memory by gigabytes.
                    yield from zip(group.items, deepcopy(group.results.result()), strict=True)
                else:
                    return
        finally:
            with self.lock:
                self.callers -= 1
                self.waiting = [group for group in self.waiting if group not in ahead]

    def submit(self, items: list[Item]) -> Group:
        group = Group(items, self.shape(items[0]))
        with self.lock:
            self.waiting.append(group)
        self.lanes.submit(self.run_next)
        return group

    def next_batch(self) -> list[Group]:
        """The oldest group, with those that may join it. Empty if an earlier batch took them all."""
        with self.lock:
            alike = (group for group in self.waiting if group.shape == self.waiting[0].shape)
            batch = list(islice(alike, max(1, self.batch_size // self.group_size)))
            self.waiting = [group for group in self.waiting if group not in batch]
        return batch

    def run_next(self) -> None:
        batch = self.next_batch()
        try:
            results = iter(self.run_within_memory([item for group in batch for item in group.items]))
        except BaseException as error:  # the callers raise it
            for group in batch:
                group.results.set_exception(error)
        else:
            for group in batch:
                group.results.set_result(list(islice(results, len(group.items))))

    def run_within_memory(self, items: list[Item]) -> list[Result]:
        results: list[Result] = []
        while items:
            batch = items[: self.batch_size]
            try:
                results += list(self.network(batch))
                items = items[len(batch) :]
                continue
            except RuntimeError as error:
                is_full = isinstance(error, torch.OutOfMemoryError) or is_out_of_gpu_memory(error)
                if len(batch) == 1 or not is_full:
                    raise
            self.batch_size = len(batch) // 2
            torch.cuda.empty_cache()  # for cuBLAS and cuDNN, once the error has let go of its tensors
            logging.getLogger(__name__).warning(
                "The GPU ran out of memory. Going on with batches of %d.", self.batch_size
            )
        return results


def start_lanes(count: int, width: int) -> ThreadPoolExecutor:
    """`count` threads, in each of which torch uses `width` cores. They end when the pool is dropped."""
    cores, all_set = torch.get_num_threads(), threading.Barrier(count)

    def narrow(_: int) -> None:
        torch.get_num_threads()  # a thread's first call takes the default, and would undo the next line
        torch.set_num_threads(width)
        all_set.wait()  # so that each call gets a thread of its own

    lanes = ThreadPoolExecutor(count, "lane")
    try:
        list(lanes.map(narrow, range(count)))
    finally:
        all_set.abort()  # if a thread could not be started, the others would keep the process from ending
        torch.set_num_threads(cores)  # the number is a thread's own, but the last one set is also the default
    return lanes
