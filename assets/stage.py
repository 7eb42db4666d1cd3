"""What each asset declares about itself. Its work is imported only when it runs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from showtell.assets.fingerprints import stamp
from showtell.assets.project import Project
from showtell.assets.settings.file import DEFAULTS, KEYWORDS, MODELS, PATHS, dotted
from showtell.assets.settings.schema import Settings
from showtell.assets.store.addresses import without_secrets
from showtell.assets.store.folder import Folder
from showtell.assets.store.promoted import promoted
from showtell.assets.store.state import Manifest, State
from showtell.assets.store.store import Store

if TYPE_CHECKING:
    from showtell.assets.step import Step


@dataclass
class Summary:
    metadata: dict[str, Any] = field(default_factory=dict)  # numbers, text, lists of rows, or `Step.picture`s
    notes: list[str] = field(default_factory=list)  # what the user should be told


@dataclass(frozen=True)
class Outcome:
    manifest: Manifest
    # Called only when something changed. It may put files of its own in the new state's folder.
    summarize: Callable[[Folder], Summary]
    version: str | None = None  # by default, a hash of the manifest's keys
    location: Folder | None = None  # what `showtell path` prints; by default, the state's folder
    changed: bool = False  # forces a new state


@dataclass(frozen=True)
class Verdict:
    passed: bool
    message: str
    metadata: dict[str, Any] = field(default_factory=dict)  # as in a Summary


@dataclass(frozen=True)
class Check:
    name: str
    description: str
    work: str  # "module:function", from the project and the asset's state to a Verdict
    blocking: bool = False  # nothing is made from an asset that fails it

    def run(self, project: Project, state: State) -> Verdict:
        if state.record.off:
            return Verdict(True, "The asset is off.")
        return resolve_name(f"showtell.assets.{self.work}")(project, state)


@dataclass(frozen=True)
class Stage:
    name: str
    group: str
    description: str
    work: str  # "module:function", from a Step to an Outcome
    needs: tuple[str, ...] = ()
    # A model whose promoted checkpoint is a further input, `<model>_checkpoint`, once there is one.
    serves: str = ""
    code_version: int = 1  # raise it when the same inputs would give other results
    settings: tuple[str, ...] = ()  # keys or sections that go into the key of every result
    watches: tuple[str, ...] = ()  # settings that the work puts into keys itself, such as files by content
    off: Callable[[Settings], str | None] = lambda settings: None  # says how to turn the asset on
    per_video: bool = True
    pinned: bool = False  # fitted once, and not again when videos arrive
    # Seconds and bytes for a minute of video, until a project has its own: see docs/performance.md.
    cost: tuple[float, float] | None = None
    finds: Callable[[Project], dict[str, Path]] = lambda project: {}  # files it reads that no setting names
    # Whether it reads a whole tree of files. If not, its inputs, settings and stamps tell when it has work.
    scans: Callable[[Settings], bool] = lambda settings: False
    checks: tuple[Check, ...] = ()
    review: Stage | None = None  # runs after it, for its checks, and is no asset of its own

    @property
    def upstreams(self) -> tuple[str, ...]:
        return (*self.needs, f"{self.serves}_checkpoint") if self.serves else self.needs

    def promoted_input(self, store: Store) -> dict[str, State]:
        state = promoted(store, self.serves) if self.serves else None
        return {state.record.asset: state} if state else {}

    def lags_promotion(self, store: Store, state: State) -> bool:
        used = {name: given.version for name, given in state.record.inputs.items() if name not in self.needs}
        return used != {name: best.record.version for name, best in self.promoted_input(store).items()}

    def off_in(self, settings: Settings) -> str | None:
        if not settings.videos.folder and self.group != "grounding":
            return "Set videos.folder: this project has only grounding.feature_files."
        return self.off(settings)

    def run(self, step: Step) -> Outcome:
        return resolve_name(f"showtell.assets.{self.work}")(step)

    def settings_in(self, settings: Settings) -> dict[str, Any]:
        return values_of(settings, self.settings + self.watches)

    def stamps_in(self, project: Project) -> dict[str, str]:
        watched = values_of(project.settings, self.watches)
        paths = {
            key: project.path(value)
            for key, value in self.settings_in(project.settings).items()
            if key in PATHS | MODELS and value not in {"", *KEYWORDS} and key != "videos.folder"
            if key in watched or (key in MODELS and project.path(value).exists())
        }
        return {
            key: stamp(path, key == "grounding.feature_files")
            for key, path in (self.finds(project) | paths).items()
        }


def values_of(settings: Settings, names: tuple[str, ...]) -> dict[str, Any]:
    values = dotted(settings)
    return {
        key: without_secrets(values[key])
        for name in names
        for key in DEFAULTS
        if f"{key}.".startswith(f"{name}.")
    }
