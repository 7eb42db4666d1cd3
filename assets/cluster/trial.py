"""Decides whether a video killed its workers, or the machines did. It is set aside only on proof.

The proof is three new workers in turn on one machine: the video kills the first, other videos come out of the
second, and the video kills the third.
"""

from collections.abc import Collection
from typing import NoReturn

from ray.exceptions import OutOfMemoryError, RayActorError
from ray.util.queue import Queue

from showtell.assets.cluster.crew import DEATHS, Crew, answer, name_of
from showtell.assets.cluster.worker import Done
from showtell.assets.errors import ShowtellError

CONTROLS = 3
KILLER = (
    "It killed four workers of the cluster, one after the other, while other videos did not. "
    "Re-encode it, or give the workers more memory and use --retry-failed."
)


class Trial:
    def __init__(self, crew: Crew, path: str, controls: list[str], ran_model: Collection[str]) -> None:
        """`controls` are other videos, and `ran_model` the nodes on which the model is known to work."""
        self.crew, self.path, self.controls, self.ran_model = crew, path, controls, ran_model
        self.node, self.needs_model = "", False

    def hold(self, video: str, key: str) -> Done | None:
        """None if the video is at fault. Raises if the machine is, or if it cannot be told."""
        try:
            if done := self.attempt(video, key):
                return done
            self.control()
            return self.attempt(video, key)
        except OutOfMemoryError:
            self.blame_machine("Ray ended it for lack of memory")
        except DEATHS:
            self.blame_machine("they also die without it")

    def attempt(self, video: str, key: str) -> Done | None:
        loading = Queue(actor_options={"num_cpus": 0})  # it outlives the worker
        try:
            worker, ready = self.crew.hire(loading.put, node=self.node)
            self.node = answer(ready)
            try:
                return answer(worker.compute.remote(video, key))
            except RayActorError:
                heard = loading.get_nowait_batch(loading.size())
            if heard and heard[-1]:
                self.blame_machine("it died while it loaded the model")
            self.needs_model |= bool(heard)
            return None
        finally:
            self.crew.dismiss()
            loading.shutdown(force=True)

    def control(self) -> None:
        worker, ready = self.crew.hire(node=self.node)
        answer(ready)
        came_out, ran_model = answer(worker.rehearse.remote(self.controls))
        self.crew.dismiss()
        if not came_out or (self.needs_model and not ran_model and self.node not in self.ran_model):
            self.blame_machine("no other video shows that such work can be done there")

    def blame_machine(self, why: str) -> NoReturn:
        where = f" on {name_of(self.node)}" if self.node else ""
        raise ShowtellError(
            f"Workers keep dying at {self.path}{where}, and the machine may be at fault: {why}. "
            "No video was set aside for it. Ray's logs there may say why. If it is the video, remove that."
        )
