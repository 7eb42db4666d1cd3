"""Reads batches ahead of the training, and times how long it still waits for them."""

import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

import torch
from torch.utils.data import DataLoader, Dataset

from showtell.models.batching import start_lanes
from showtell.models.cores import usable_cores
from showtell.models.devices import Compute

MOST_PROCESSES = 8
# On a CPU, processes would take cores and memory from the network. Threads share the features in memory.
THREADS, BATCHES_AHEAD = 2, 4


@dataclass
class Stopwatch:
    seconds: float = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        began_s = time.perf_counter()
        yield
        self.seconds += time.perf_counter() - began_s


def unchanged(batch: Any) -> Any:
    return batch


def load_batches(batches: Dataset, numbers: range, compute: Compute) -> Iterator[Any]:
    """In the order of `numbers`, however they are read."""
    cores = usable_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1))  # torchrun's ranks share them
    workers = 0 if compute.device == "cpu" else min(MOST_PROCESSES, cores // 2)
    # A loader draws one random number as it starts, on any device. A restored state is past that draw.
    generator = torch.Generator() if numbers.start else None
    loader = iter(
        DataLoader(
            batches,
            None,
            sampler=numbers,
            collate_fn=unchanged,
            num_workers=workers,
            generator=generator,
            multiprocessing_context="fork" if workers else None,  # a task, with its model, cannot be pickled
        )
    )
    return loader if workers or not THREADS else read_ahead(batches, iter(numbers))


def read_ahead(batches: Dataset, numbers: Iterator[int]) -> Iterator[Any]:
    pool = start_lanes(THREADS, 1)  # torch's own threads would spin on the network's cores
    try:
        coming = deque(pool.submit(batches.__getitem__, n) for n in islice(numbers, BATCHES_AHEAD))
        while coming:
            batch = coming.popleft().result()
            coming.extend(pool.submit(batches.__getitem__, n) for n in islice(numbers, 1))
            yield batch
    finally:
        pool.shutdown(cancel_futures=True)
