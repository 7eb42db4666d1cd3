"""A checkpoint that a user names, and what can be known of its training."""

from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from showtell.assets.errors import ShowtellError
from showtell.assets.fingerprints import relocate
from showtell.assets.fitting import WEIGHTS
from showtell.assets.lineage.trace import Lineage, trace
from showtell.assets.lineage.versions import state_at
from showtell.assets.project import Project
from showtell.assets.settings.file import FILE_NAME
from showtell.assets.shards.reader import Shards
from showtell.assets.store.state import WHOLE, State

if TYPE_CHECKING:
    from showtell.models.cobe.loading import TupleDetector
    from showtell.models.devices import Compute

ASSET = "cobe_checkpoint"


@dataclass(frozen=True)
class Origin:
    name: str
    weights: bytes
    project: Project | None = None  # with `state`, unless the file was copied out of its project
    state: State | None = None

    @cached_property
    def shards(self) -> Shards | None:
        """The snapshot that it was trained on."""
        if not (self.project and self.state):
            return None
        return Shards.of(self.project.store, self.project.store.ancestry([self.state])["cobe_shards"])

    def lineage(self) -> Lineage:
        if self.project and self.state:
            return trace(self.project.store, [self.state])
        return {"checkpoint": {"key": "", "path": self.name}, "videos": {}, "assets": {}}

    def load(self, compute: Compute) -> TupleDetector:
        from showtell.models.cobe.loading import load_tuple_detector

        locate = partial(relocate, self.project) if self.project else lambda model: model
        try:
            return load_tuple_detector(self.weights, compute, locate)
        except KeyError as error:
            raise ShowtellError(f"{self.name} is not a checkpoint of COBE: it has no {error}.") from error
        except (OSError, ValueError, RuntimeError) as error:
            raise ShowtellError(f"Cannot load {self.name}: {error}") from error


def find_origin(path: Path, at: str | None) -> Origin:
    """`path` is a project, or a checkpoint's file or folder. `at` picks one of a project's results."""
    if (path / FILE_NAME).is_file():
        project = Project.open(path)
        state = state_at(project.store, ASSET, at)
        if why := state.record.off or state.manifest[WHOLE].facts.get("message"):
            raise ShowtellError(f"{path} has no trained checkpoint. {why}")
        return Origin(str(path), project.store.result_of(state).read(WEIGHTS), project, state)
    file = (path / WEIGHTS if path.is_dir() else path).resolve()
    if at:
        raise ShowtellError(f"--at picks one of a project's checkpoints, and {path} is no project.")
    if not file.is_file():
        raise ShowtellError(f"{path} is neither a project, nor a checkpoint or a folder with {WEIGHTS}.")
    for project in (Project.open(folder) for folder in file.parents if (folder / FILE_NAME).is_file()):
        states = (
            s for line in ["", *project.store.experiments()] for s in project.store.history(ASSET, line)
        )
        for state in states:
            if not state.record.off and state.manifest[WHOLE].key == file.parent.name:
                return Origin(str(path), file.read_bytes(), project, state)
    return Origin(str(path), file.read_bytes())
