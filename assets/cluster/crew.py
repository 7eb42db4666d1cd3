"""Starts workers of the size that a stage needs, and ends them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import ray
from ray.exceptions import OutOfMemoryError, RayActorError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from showtell.assets.cluster.worker import Snapshot, Worker
from showtell.assets.errors import ShowtellError

WITHOUT_NETWORK = {"frames", "narration_matches", "pseudo_boxes"}  # a core each, and no GPU
DEATHS = (RayActorError, OutOfMemoryError)
Actor = Any  # a handle of a Worker


class RayWorker(Worker):
    def prepare(self, *given: Any) -> str:  # type: ignore[override]
        """Gives the id of its node."""
        with on_this_node():
            super().prepare(*given)
        return ray.get_runtime_context().get_node_id()

    def compute(self, *given: Any) -> Any:  # type: ignore[override]
        with on_this_node():
            return super().compute(*given)


@contextmanager
def on_this_node() -> Iterator[None]:
    try:
        yield
    except (ShowtellError, OSError) as error:
        kind = type(error) if isinstance(error, ShowtellError) else ShowtellError
        raise kind(f"On {name_of(ray.get_runtime_context().get_node_id())}: {error}") from None


def name_of(node: str) -> str:
    return next((found["NodeManagerHostname"] for found in ray.nodes() if found["NodeID"] == node), node)


def answer(reference: ray.ObjectRef) -> Any:
    """Raises one of DEATHS, or what the worker raised."""
    try:
        return ray.get(reference)
    except RayTaskError as error:
        if isinstance(error.cause, ShowtellError):
            raise error.cause from None
        raise


class Crew:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.hired = ray.put(snapshot), list[Actor]()
        settings, nodes = snapshot.settings, [node["Resources"] for node in ray.nodes() if node["Alive"]]
        has_network = snapshot.stage.name not in WITHOUT_NETWORK
        has_gpus = settings.device != "cpu" and any(node.get("GPU") for node in nodes)
        self.gpus = settings.ray.worker_gpus if has_network and has_gpus else 0
        self.cpus = settings.ray.worker_cpus if has_network else 1
        self.size = sum(
            int(min(node.get("CPU", 0) / self.cpus, node.get("GPU", 0) / self.gpus if self.gpus else 1e9))
            for node in nodes
        )
        if not self.size:
            raise ShowtellError(
                f"No machine of the cluster has {self.cpus} CPUs and {self.gpus:g} GPUs for a worker. "
                "Lower ray.worker_cpus or ray.worker_gpus, or add a machine."
            )

    def hire(self, *witness: Any, node: str | None = None) -> tuple[Actor, ray.ObjectRef]:
        """A new worker, and its answer to `prepare`."""
        place = NodeAffinitySchedulingStrategy(node, soft=False) if node else "SPREAD"
        kind: Any = ray.remote(RayWorker)
        worker = kind.options(num_cpus=self.cpus, num_gpus=self.gpus, scheduling_strategy=place).remote()
        self.hired.append(worker)
        return worker, worker.prepare.remote(self.snapshot, *witness)

    def dismiss(self) -> None:
        while self.hired:
            ray.kill(self.hired.pop())
