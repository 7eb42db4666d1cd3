"""A process on the cluster. It runs a stage's own function as far as `refresh`, and keeps the work.

So a model loads once for each worker, and a stage knows nothing of Ray.
"""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from showtell.assets.errors import BadFile, ShowtellError
from showtell.assets.memory import memory_explained
from showtell.assets.programs import put_ffmpeg_on_path
from showtell.assets.project import Project
from showtell.assets.settings.schema import Settings
from showtell.assets.stage import Stage
from showtell.assets.step import RunOptions, Step
from showtell.assets.store.addresses import remote_faults_explained
from showtell.assets.store.checked import Seen
from showtell.assets.store.incremental import Work
from showtell.assets.store.provenance import source_hash
from showtell.assets.store.state import Entry, Input, Manifest, State
from showtell.assets.store.store import Store

SAME_PATHS = (
    "Every machine must see the store, the videos and any model files at the same paths or addresses."
)


@dataclass(frozen=True)
class Snapshot:
    """What the driver saw, so that neither an edit nor another run changes what a worker does."""

    folder: Path
    settings: Settings
    source: str  # the hash of showtell's code
    stage: Stage
    inputs: dict[str, Input]
    videos: frozenset[str]  # all that a worker may be given: it loads no more of a large library


@dataclass(frozen=True)
class Done:
    entry: Entry
    seen: dict[str, Seen]
    load_seconds: float  # by this worker so far
    ran_model: bool  # whether it has loaded one for a video
    models: dict[str, str]


class Reached(BaseException):
    """Leaves the stage's function."""

    def __init__(self, keys: Mapping[str, str], work: Work) -> None:
        self.keys, self.work = keys, work


class WorkerStep(Step):
    on_loading: Callable[[bool], object] = staticmethod(lambda begins: None)

    def refresh(self, keys: Mapping[str, str], work: Work, threads: int = 1) -> Manifest:
        if self.are_videos(keys):
            raise Reached(keys, work)
        # What a stage fits before its videos. The driver has made it, and from the whole library.
        found = self.refresher({}).find_all(keys)
        if found.keys() != keys.keys():
            raise ShowtellError(f"A result that {self.stage.name} needs is not in the store. {SAME_PATHS}")
        return found

    @contextmanager
    def loading(self) -> Iterator[None]:
        self.on_loading(True)
        with super().loading():
            yield
        self.on_loading(False)


def open_inputs(project: Project, snapshot: Snapshot) -> dict[str, State]:
    project.store.only, inputs = snapshot.videos, {}
    for name, given in snapshot.inputs.items():
        state = project.store.follow(name, given)
        if not state or state.record.version != given.version:
            raise ShowtellError(f"This run's {name} is not in {project.store.name}. {SAME_PATHS}")
        inputs[name] = state
    return inputs


class Worker:
    def prepare(self, snapshot: Snapshot, witness: Callable[[bool], object] = lambda begins: None) -> None:
        """`witness` hears when a model begins to load for a video, and when it has."""
        if source_hash() != snapshot.source:
            raise ShowtellError(
                "showtell's code differs from the driver's. Install the same on every machine."
            )
        put_ffmpeg_on_path()
        project, self.ran_model = Project(snapshot.folder, snapshot.settings), False
        with remote_faults_explained():
            inputs = open_inputs(project, snapshot)
            self.step = WorkerStep(project, snapshot.stage, RunOptions(inputs=inputs))
            self.step.inputs = inputs  # and not a checkpoint that was promoted since
            try:
                snapshot.stage.run(self.step)
            except Reached as reached:
                self.keys, self.work = reached.keys, reached.work

        def on_loading(begins: bool) -> None:
            self.ran_model = True
            witness(begins)

        self.step.on_loading = on_loading

    def compute(self, video: str, key: str) -> Done:
        if self.keys.get(video) != key:
            raise ShowtellError(
                f"A file that {self.step.stage.name} reads differs from the driver's. {SAME_PATHS}"
            )
        with memory_explained(), remote_faults_explained():
            entry = self.step.refresher({}).compute(video, key, self.work)
        seen, self.step.checked.now = self.step.checked.now, {}
        return Done(entry, seen, self.step.tally.load_seconds, self.ran_model, self.step.models)

    def rehearse(self, videos: list[str]) -> tuple[bool, bool]:
        """Works on these and keeps nothing. Gives whether any came out, and whether a model ran."""
        came_out = False
        for video in videos:
            with tempfile.TemporaryDirectory() as scratch, suppress(BadFile), memory_explained():
                self.work(video, Store(scratch).root)
                came_out = True
        return came_out, self.ran_model
