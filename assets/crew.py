"""One command on several ranks. The first runs it as ever, and calls on the others for each training.

They then do the stage's own work as far as that training, from the same settings and states, and stop after
it. So a stage needs no code for ranks, as long as it writes nothing before `train_task` but into its result.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
import torch.distributed.nn  # optimisers import it, and it would keep for good a group that is already there
from fsspec.implementations.memory import MemoryFileSystem
from torch import distributed

from showtell.assets.errors import ShowtellError
from showtell.assets.experiment import Experiment
from showtell.assets.graph import TRAINING, stage_named
from showtell.assets.project import Project
from showtell.assets.settings.schema import Settings
from showtell.assets.stage import Outcome, Summary
from showtell.assets.step import RunOptions, Step
from showtell.assets.store.folder import Folder
from showtell.assets.store.incremental import Facts
from showtell.assets.store.state import WHOLE, Entry, Input
from showtell.models.ranks import ALONE, RankLost, Ranks, exchanging

TRAINING_PATIENCE = timedelta(minutes=30)  # for a rank that neither answers nor closes its connection
IDLE_PATIENCE = timedelta(days=365)  # ingest may take any time


@dataclass(frozen=True)
class Order:
    folder: Path
    settings: Settings
    experiment: Experiment
    stage: str
    inputs: dict[str, Input]
    key: str  # of the result
    identity: str  # of the samples, the network and the schedule


@contextmanager
def output_to_stderr() -> Iterator[None]:
    """gloo's C++ greets on standard output, which `--json` needs for itself."""
    usual = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(usual, 1)
        os.close(usual)


def claim_gpu() -> str | None:
    """Makes "cuda" stand for this rank's GPU, and gives its UUID."""
    if not torch.cuda.is_available():
        return None
    torch.cuda.set_device(number := int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    return str(torch.cuda.get_device_properties(number).uuid)


class Crew:
    """This process's place among those that the launcher started."""

    current: Crew | None = None

    def __init__(self) -> None:
        gpu = claim_gpu()
        backend = "cpu:gloo,cuda:nccl" if gpu else "gloo"
        with exchanging(), output_to_stderr():
            distributed.init_process_group(backend, timeout=TRAINING_PATIENCE)
            self.idle: Any = distributed.new_group(backend="gloo", timeout=IDLE_PATIENCE)
        self.ranks = Ranks(distributed.get_rank(), distributed.get_world_size())
        self.gpus = len(set(self.ranks.from_each(gpu)) - {None})
        self.is_at_work = False  # stays so after a training that failed: the others are still within it

    def pass_on(self, order: Order | None) -> Order | None:
        """From the first rank to the others. None dismisses them."""
        orders = [order]
        with exchanging():
            distributed.broadcast_object_list(orders, 0, self.idle)
        return orders[0]

    def wait_for_all(self) -> None:
        with exchanging():
            distributed.barrier(self.idle)

    def disband(self) -> None:
        """A group's threads end with its last reference. One that is left can abort Python as it exits."""
        distributed.destroy_process_group()
        del self.idle


class Trained(Exception):
    """Ends a follower's work: what comes after the training is the first rank's to do."""


class Follower(Step):
    """A step that writes nothing to the store."""

    def __init__(self, order: Order) -> None:
        self.order, project = order, Project(order.folder, order.settings, order.experiment)
        inputs = {}
        for name, given in order.inputs.items():
            if not (state := project.store.follow(name, given)):
                raise ShowtellError(
                    f"{name} is not in {project.store.root.path} here. All machines must share the store."
                )
            inputs[name] = state
        super().__init__(project, stage_named(order.stage), RunOptions(inputs=inputs))

    def refresh_whole(
        self, key: str, work: Callable[[Folder], Facts], summarize: Callable[[Folder, Facts], Summary]
    ) -> Outcome:
        """One training may start from another's result."""
        marker = key != self.order.key and self.store.result(self.stage.name, key).marker()
        facts = marker["facts"] if marker else work(Folder(MemoryFileSystem(), f"/unkept/{key}"))
        return Outcome({WHOLE: Entry(key, None, facts)}, lambda _: Summary())

    def track(self, items: Iterable[Any], total: int) -> Iterable[Any]:
        return items

    def tell(self, news: str) -> None:
        pass


def follow(crew: Crew) -> None:
    """All that a rank other than the first does."""
    while order := crew.pass_on(None):
        with suppress(Trained):
            step = Follower(order)
            step.stage.run(step)
            raise mismatch(order)


def mismatch(order: Order) -> ShowtellError:
    return ShowtellError(
        f"{order.stage} would be trained on other data or with another network here than on rank 0. "
        "All machines need the same version of showtell, and the same files at the same paths."
    )


def order_for(step: Step, crew: Crew, key: str, identity: str) -> Order:
    if step.compute.device not in ("cpu", "cuda"):
        raise ShowtellError(f"device is {step.compute.device}, but each rank needs its own. Set it to cuda.")
    if step.compute.device == "cuda" and crew.gpus < crew.ranks.count:
        raise ShowtellError(
            f"Each rank needs a GPU of its own, but {crew.ranks.count} ranks have {crew.gpus} among them. "
            "Lower --nproc-per-node, or set device to cpu."
        )
    # As "auto" came out here, which another machine might read in another way.
    settled = {"device": step.compute.device, "precision": step.compute.precision}
    settings, project = step.settings.model_copy(update=settled), step.project
    inputs = {name: state.reference for name, state in step.inputs.items()}
    return Order(project.folder, settings, project.experiment, step.stage.name, inputs, key, identity)


@contextmanager
def ranks_for(step: Step, key: str, identity: str) -> Iterator[Ranks]:
    """Around a training, on every rank."""
    crew = Crew.current
    if not crew or step.stage not in TRAINING:
        yield ALONE
        return
    if crew.is_at_work:
        raise ShowtellError("Not begun, since the training before it broke off on these ranks.")
    try:
        if not isinstance(step, Follower):
            order = order_for(step, crew, key, identity)
            step.tell(f"training on {crew.ranks.count} ranks.")
            crew.is_at_work = True
            crew.pass_on(order)
        elif (key, identity) != (step.order.key, step.order.identity):
            raise mismatch(step.order)
        crew.wait_for_all()
        yield crew.ranks
    except RankLost as error:
        raise ShowtellError(f"{error}. The next run goes on from the last save.") from error
    crew.is_at_work = False
    if isinstance(step, Follower):
        raise Trained
