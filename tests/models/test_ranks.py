"""The training loop on several CPU ranks, against one."""

import math
import multiprocessing
import os
import pickle
import signal
import tempfile
from functools import partial
from pathlib import Path

import fsspec
import numpy as np
import pytest
import torch
from torch import distributed, nn

from showtell.assets import saves
from showtell.assets.store.folder import Folder
from showtell.models.checkpoints import pack
from showtell.models.devices import Compute
from showtell.models.grounding.paper.network import GroundingNetwork
from showtell.models.options import GroundingShape, Schedule
from showtell.models.ranks import ALONE, RankLost, Ranks, shared_out
from showtell.models.training import Batches, train

SCHEDULE = Schedule(
    epochs=3, batch_size=5, learning_rate=0.05, weight_decay=0.1, warmup_steps=0, validations=2
)


def be_rank(ranks, work, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    distributed.init_process_group("gloo", f"file://{folder}/meet", rank=ranks.rank, world_size=ranks.count)
    try:
        outcome = work(ranks)
    except (RankLost, KeyboardInterrupt) as error:
        outcome = type(error)
    (folder / str(ranks.rank)).write_bytes(pickle.dumps(outcome))


def on_ranks(count, work):
    """What `work` gives on each rank: None for one that was killed."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "torch._dynamo"])  # which optimisers import
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        processes = [
            context.Process(target=be_rank, args=(Ranks(n, count), work, folder)) for n in range(count)
        ]
        for process in processes:
            process.start()
        for process in processes:
            process.join(300)
            process.kill()
        files = [folder / str(rank) for rank in range(count)]
        return [pickle.loads(file.read_bytes()) if file.exists() else None for file in files]


class Regression:
    """Has no chance in it, and its loss is a mean, so ranks must agree with one process to rounding."""

    def __init__(self, samples):
        torch.manual_seed(0)
        self.model = nn.Sequential(nn.Conv2d(2, 1, 2), nn.Flatten()).to(memory_format=torch.channels_last)
        self.model.unused = nn.Parameter(torch.ones(1))  # which weight decay must leave alone
        self.model.rare = nn.Parameter(torch.ones(1))  # which only the rank with sample 0 has a gradient for
        self.inputs, self.truths = torch.randn(samples + 7, 2, 2, 2), torch.randn(samples + 7, 1)
        self.samples, self.validated = samples, []

    def __len__(self):
        return self.samples

    def batch(self, indexes, rng):
        return indexes

    def errors(self, indexes):
        return (self.model(self.inputs[indexes]) - self.truths[indexes]).square()

    def losses(self, indexes):
        rare = self.model.rare.sum() / len(indexes) if 0 in indexes else torch.zeros(())
        return {"square": self.errors(indexes).mean(), "rare": rare}

    def score(self, index):
        self.validated.append(index)
        return -self.errors([index]).item()

    def validate(self):
        return float(np.average(shared_out(self.score, range(-7, 0)), weights=range(1, 8)))  # order counts


def regress(samples, optimizer, at_once, ranks=ALONE):
    task = Regression(samples)
    if ranks.rank:
        nn.init.ones_(task.model[0].weight)  # the first rank's weights count
    if at_once:
        task.samples_at_once = at_once
    history = train(task, SCHEDULE.model_copy(update={"optimizer": optimizer}), Compute(), ranks=ranks)
    shared_out(lambda _: None, range(ranks.rank))  # outside a validation, it waits for no other rank
    return (
        torch.cat([weight.detach().flatten() for weight in task.model.parameters()]),
        history,
        task.validated,
    )


@pytest.mark.parametrize(
    ("count", "samples", "optimizer", "at_once"),
    [(2, 11, "sgd", 0), (2, 11, "adamw", 0), (2, 11, "sgd", 1), (2, 1, "sgd", 0), (3, 2, "sgd", 0)],
)
def test_ranks_train_and_validate_as_one_process_does(count, samples, optimizer, at_once):
    weights, history, validated = regress(samples, optimizer, 0)
    outcomes = on_ranks(count, partial(regress, samples, optimizer, at_once))
    for own_weights, own, _ in outcomes:
        assert torch.equal(own_weights, outcomes[0][0]) and own == outcomes[0][1]
        torch.testing.assert_close(own_weights, weights)
        assert own.losses == {step: pytest.approx(terms, abs=1e-5) for step, terms in history.losses.items()}
        assert own.validation == pytest.approx(history.validation, abs=1e-5)
    assert sorted(index for *_, own in outcomes for index in own) == sorted(validated)
    assert all(own for *_, own in outcomes)


def test_ranks_deal_out_the_batches_of_one_process():
    whole, *shares = (Batches(Regression(11), SCHEDULE, r) for r in (ALONE, Ranks(0, 2), Ranks(1, 2)))
    assert len(whole) == len(shares[0]) == len(shares[1]) == 6
    for step in range(6):
        assert sorted(shares[0][step] + shares[1][step]) == sorted(whole[step])


class Grounding:
    """The paper's network, with dropout, noise, masked words and VTC."""

    def __init__(self, samples, queue_size, fate):
        torch.manual_seed(0)
        shape = GroundingShape(clips=6, width=8, blocks=1, queue_size=queue_size, dropout=0.1)
        self.model = GroundingNetwork("paper", shape, 3, 3, 5)
        self.samples, self.fate, self.draws = samples, fate, []

    def __len__(self):
        return self.samples

    def batch(self, indexes, rng):
        size = len(indexes)
        video, words = (torch.tensor(rng.normal(size=(size, length, 3))).float() for length in (7, 5))
        word_ids, spans = torch.tensor(rng.integers(1, 5, (size, 5))), torch.tensor([[1.0, 4.0]] * size)
        return video, words, word_ids > 0, word_ids, spans, torch.tensor(indexes)

    def losses(self, batch):
        self.draws.append(torch.rand(()).item())
        if number := self.fate.get(len(self.draws)):
            signal.raise_signal(number)
        return self.model.losses(*batch)

    def validate(self):
        return None


def ground(ranks=ALONE, samples=11, queue_size=20, folder=None, fates=({}, {}), save_every_s=0):
    """`fates` gives for each rank the steps in which it gets a signal."""
    task, kept = Grounding(samples, queue_size, fates[ranks.rank]), None
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(saves, "SAVE_EVERY_S", save_every_s)
        patch.setattr(saves, "MAX_SAVING_SHARE", math.inf)
        if folder and not ranks.rank:
            kept = saves.StoredSaves(Folder(fsspec.filesystem("file"), str(folder)), "", print)
        history = train(task, SCHEDULE, Compute(), saves=kept, ranks=ranks)
    contrast = task.model.contrast
    state = pack(task.model, {}), history, contrast.queues.tolist()
    return state, contrast.queue_ids.tolist(), task.draws


@pytest.mark.parametrize(("samples", "queue_size"), [(11, 20), (11, 40), (1, 20)])
def test_vtcs_queues_hold_the_samples_of_all_ranks(samples, queue_size):
    work = partial(ground, samples=samples, queue_size=queue_size)
    (state, ids, draws), (other_state, other_ids, other_draws) = on_ranks(2, work)
    assert (state, ids) == (other_state, other_ids)
    assert sorted(ids) == sorted(work()[1])
    assert len({*draws, *other_draws}) == 2 * len(draws)  # each rank and step has dropout of its own


def test_ranks_agree_on_a_queue_that_is_shorter_than_the_batch():
    first, second = on_ranks(2, partial(ground, queue_size=3))
    assert first[:2] == second[:2] and -1 not in first[1]


@pytest.mark.parametrize("killed", [0, 1])
def test_a_killed_rank_fails_the_others_and_the_training_resumes_exactly(tmp_path, killed):
    fates = [{4: signal.SIGKILL} if rank == killed else {} for rank in range(2)]
    outcomes = on_ranks(2, partial(ground, folder=tmp_path, fates=fates))
    assert outcomes[killed] is None and outcomes[1 - killed] is RankLost
    resumed, unbroken = (on_ranks(2, partial(ground, folder=folder)) for folder in (tmp_path, None))
    assert [len(draws) for *_, draws in resumed] == [3, 3]
    assert resumed[0][:2] == unbroken[0][:2]


def test_a_stop_that_reaches_any_rank_is_saved_and_one_process_can_go_on(tmp_path):
    work = partial(ground, folder=tmp_path, fates=({}, {4: signal.SIGINT}), save_every_s=math.inf)
    assert on_ranks(2, work) == [RankLost, KeyboardInterrupt]
    (_, history, _), _, draws = ground(folder=tmp_path)
    assert len(draws) == 2 and list(history.losses) == [1, 2, 3, 4, 5, 6]
