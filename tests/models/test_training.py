import os
import threading

import pytest
import torch
from torch import nn

from showtell.models.devices import Compute
from showtell.models.loader import load_batches
from showtell.models.options import Schedule
from showtell.models.training import Batches, train


class Climb:
    """One weight that is pushed upwards, and validates best at `best`."""

    def __init__(self, best=None, push=1.0):
        self.model, self.best, self.push = nn.Linear(1, 1, bias=False), best, push
        nn.init.zeros_(self.model.weight)

    def __len__(self):
        return 12

    def batch(self, indexes, rng):
        return indexes, rng.random()

    def losses(self, batch):
        return {"up": -self.push * self.model.weight.sum()}

    def validate(self):
        return None if self.best is None else -abs(self.model.weight.item() - self.best)


STEADY = Schedule(epochs=5, batch_size=6, learning_rate=0.1, warmup_steps=0, decay="none")


def test_a_batch_depends_only_on_the_seed_and_the_step():
    batches = Batches(Climb(), STEADY)
    assert sorted(batches[2][0] + batches[3][0]) == list(range(12))
    assert batches[3] == Batches(Climb(), STEADY)[3] != batches[1]
    assert batches[3] != Batches(Climb(), STEADY.model_copy(update={"seed": 1}))[3]


@pytest.mark.parametrize(("best", "kept_step"), [(0.4, 4), (None, 10)])
def test_the_best_validated_weights_are_kept_or_else_the_last(best, kept_step):
    task = Climb(best)
    assert train(task, STEADY, Compute()).kept_step == kept_step
    assert task.model.weight.item() == pytest.approx(0.1 * kept_step, abs=1e-4)  # Adam moves by its rate


class Average(Climb):
    """Its weight is drawn to the mean of a batch's indexes."""

    def losses(self, batch):
        assert len(batch[0]) <= getattr(self, "samples_at_once", 6)
        return {"gap": (self.model.weight[0] - torch.tensor(batch[0]) / 10).square().mean()}


def test_a_batch_in_parts_trains_as_a_whole_one_does():
    whole, parted, schedule = Average(), Average(), STEADY.model_copy(update={"optimizer": "sgd"})
    parted.samples_at_once = 2
    losses = [
        [terms["gap"] for terms in train(task, schedule, Compute()).losses.values()]
        for task in (whole, parted)
    ]
    assert losses[1] == pytest.approx(losses[0], rel=1e-4) and len(losses[0]) == 10
    batches = Batches(parted, schedule)
    resumed = load_batches(batches, range(12, 30), Compute())
    assert list(resumed) == [batches[number] for number in range(12, 30)] and batches[12] != batches[13]


def test_a_gpus_loader_processes_take_a_task_that_cannot_be_pickled(monkeypatch):
    class Local:
        def __getitem__(self, number):
            return number, os.getpid()

    monkeypatch.setattr("showtell.models.loader.usable_cores", lambda: 2)
    numbers, readers = zip(*load_batches(Local(), range(2, 6), Compute("cuda")), strict=True)
    assert numbers == (2, 3, 4, 5) and os.getpid() not in readers


def test_a_loss_that_is_not_finite_stops_training():
    with pytest.raises(FloatingPointError):
        train(Climb(push=torch.nan), STEADY, Compute())


def test_batches_are_read_while_the_network_works():
    read = [threading.Event() for _ in range(3)]

    class Watched:
        def __getitem__(self, number):
            read[number].set()
            if number == 2:
                raise OSError("damaged")
            return number

    loader = load_batches(Watched(), range(3), Compute())
    assert next(loader) == 0 and read[2].wait(60) and next(loader) == 1
    with pytest.raises(OSError, match="damaged"):  # in its own turn
        next(loader)
