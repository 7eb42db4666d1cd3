"""One run of one stage: what its work can reach."""

import dataclasses
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from showtell.assets import fingerprints, progress
from showtell.assets.cluster.connection import connected
from showtell.assets.errors import BadFile, ShowtellError
from showtell.assets.project import Project
from showtell.assets.stage import Outcome, Stage, Summary, values_of
from showtell.assets.store.checked import Checked
from showtell.assets.store.folder import Folder
from showtell.assets.store.incremental import Facts, Refresher, Tally, Work
from showtell.assets.store.keys import digest
from showtell.assets.store.provenance import provenance
from showtell.assets.store.state import WHOLE, Entry, Manifest, State, own_facts
from showtell.assets.videos.library import Video, ids_by_path, read_library
from showtell.models.options import Pretrained

if TYPE_CHECKING:
    from showtell.models.devices import Compute


@dataclasses.dataclass(frozen=True)
class RunOptions:
    limit: int | None = None
    retry_failed: bool = False
    verify: bool = False  # reads every stored result, and not only those touched since the last run
    settled_only: bool = False  # leaves files that are still being written for a later run
    inputs: Mapping[str, State] = dataclasses.field(default_factory=dict)  # in place of the current ones
    log: Callable[[str], object] = lambda line: None


class Step:
    def __init__(self, project: Project, stage: Stage, options: RunOptions) -> None:
        self.project, self.stage, self.options = project, stage, options
        self.settings, self.store = project.settings, project.store
        self.experiment, self.previous = project.experiment.name_for(stage.name), project.current(stage.name)
        self.line = self.store.line(stage.name, self.experiment)
        # Of the state that it may add. Never that of a damaged one, to which others may still refer.
        self.number = max(self.line.numbers(), default=0) + 1
        self.inputs = {name: options.inputs.get(name) or project.require(name) for name in stage.needs}
        self.inputs |= stage.promoted_input(self.store)
        self.checked = Checked(self.store.root, stage.name, self.experiment)
        self.models: dict[str, str] = {}
        self.tally, self.stopping = Tally(), threading.Event()
        self.shared_out = False
        self.keyed_settings = values_of(self.settings, stage.settings)
        self.recipe = digest(stage.name, stage.code_version, self.keyed_settings)

    @cached_property
    def videos(self) -> Mapping[str, Video]:
        """By id: the library as this stage's inputs saw it."""
        return read_library(self.store.ancestry(list(self.inputs.values()))["videos"])

    @cached_property
    def compute(self) -> Compute:
        from showtell.models.devices import choose_compute

        try:
            return choose_compute(self.settings.device, self.settings.precision)
        except ValueError as error:
            raise ShowtellError(f"Bad setting: {error}.") from error

    def source(self, video: str) -> Path:
        """Keep this object while you read: a remote video's copy is deleted with it."""
        return self.project.videos.fetch(self.videos[video].file)

    def usable_ids(self) -> dict[str, str]:
        """By path, copies included, the id of each video that was not set aside."""
        ids = ids_by_path(self.inputs["videos"])
        return {path: video for path, video in ids.items() if video in self.videos}

    def key(self, *inputs: object) -> str:
        return digest(self.recipe, *inputs)

    def keys_after(self, *assets: str, also: object = None) -> dict[str, str]:
        """A key for each video that all these inputs finished."""
        finished = [self.inputs[asset].finished for asset in assets]
        keys = {}
        for video in self.videos:
            used = [entries[video].key for entries in finished if video in entries]
            if len(used) == len(finished):
                keys[video] = digest(self.recipe, *used, also)
        return keys

    def result(self, asset: str, item: str = WHOLE) -> Folder:
        return self.store.result_of(self.inputs[asset], item)

    def refresher(self, known: Manifest) -> Refresher:
        track = self.track if self.stage.per_video else lambda entries, total: entries
        name, retry = self.stage.name, self.options.retry_failed
        return Refresher(
            self.store, name, known, self.checked, retry, self.provenance, track, self.tally, self.stopping
        )

    def refresh(self, keys: Mapping[str, str], work: Work, threads: int = 1) -> Manifest:
        """With `engine = "ray"`, workers run the stage's function up to its first call of this for videos.

        They see only some of the videos, so a video's key must not depend on the others.
        """
        refresher = self.refresher(self.previous.manifest if self.previous else {})
        elsewhere = None
        if self.settings.engine == "ray" and not self.shared_out and self.are_videos(keys):
            elsewhere, self.shared_out = self.on_cluster, True
        manifest = refresher.refresh(keys, work, threads, elsewhere)
        if refresher.damaged:
            self.tell(f"rebuilt {refresher.damaged} results that were damaged or missing.")
        return manifest

    def are_videos(self, items: Iterable[str]) -> bool:
        """Of the library. Never in `videos` itself, which hashes the whole folder before its `refresh`."""
        return self.stage.per_video and bool(self.stage.needs) and all(item in self.videos for item in items)

    @contextmanager
    def on_cluster(self, pending: Mapping[str, str], stored: Manifest) -> Iterator[Iterator[Entry]]:
        with connected():
            from showtell.assets.cluster.dispatch import on_cluster

            with closing(on_cluster(self, pending, stored)) as entries:
                yield entries

    def until_stopped[Item](self, items: Iterable[Item]) -> Iterator[Item]:
        """For long work on a thread, which Ctrl-C or another video's error would otherwise wait for."""
        for item in items:
            if self.stopping.is_set():
                raise CancelledError
            yield item

    def refresh_whole(
        self, key: str, work: Callable[[Folder], Facts], summarize: Callable[[Folder, Facts], Summary]
    ) -> Outcome:
        """For an asset with one result, such as a checkpoint."""
        manifest = self.refresh({WHOLE: key}, lambda _, folder: make_whole(work, key, folder))
        self.store.saves(self.stage.name, key).clear()
        result, entry = self.store.result(self.stage.name, key), manifest[WHOLE]
        version = entry.facts.get("version", key)
        return Outcome(manifest, lambda _: summarize(result, own_facts(entry)), version, result)

    def pin(self, name: str) -> Pretrained:
        model = fingerprints.pin(self.project, name)
        self.models[name] = model.identity
        return model

    def relocate(self, model: Pretrained) -> Pretrained:
        return fingerprints.relocate(self.project, model)

    def require_agreement(self, shared: str) -> None:
        """For inputs that point into the rows of one asset, as they may not after a partial run."""
        for name, state in self.inputs.items():
            used = state.record.inputs.get(shared)
            if used and used.version != self.inputs[shared].record.version:
                raise ShowtellError(f"{shared} has changed since {name} was made. Make {name} first.")

    @contextmanager
    def loading(self) -> Iterator[None]:
        """Around the loading of a model, which is timed apart."""
        began_s = time.perf_counter()
        try:
            yield
        except (OSError, ValueError) as error:
            raise ShowtellError(f"Cannot load {' or '.join(self.models) or 'the model'}: {error}") from error
        finally:
            self.tally.load_seconds += time.perf_counter() - began_s

    def track(self, items: Iterable[Any], total: int) -> Iterable[Any]:
        return progress.track(items, self.stage.name, total, self.options.log) if total else items

    def tell(self, news: str) -> None:
        progress.console.print(f"{self.stage.name}: {news}")
        self.options.log(news)

    def picture(self, folder: Folder, name: str) -> dict[str, str]:
        """A metadata value that shows a stored picture."""
        return {"picture": f"{self.store.locate(folder)}/{name}"}

    def provenance(self) -> dict[str, Any]:
        ran_on = dataclasses.asdict(self.compute) if "compute" in vars(self) else {}
        made_with = {"code_version": self.stage.code_version, "settings": self.keyed_settings}
        return provenance() | ran_on | made_with | {"models": self.models}


def make_whole(work: Callable[[Folder], Facts], key: str, folder: Folder) -> Facts:
    try:
        facts = work(folder)
    except BadFile as error:  # there is no video to set aside and go on without
        raise ShowtellError(str(error)) from error
    # Weights that are trained again, after damage, may differ. What was made with the old ones is then stale.
    weights = [folder.checksum(name) for name in folder.names() if name.endswith(".safetensors")]
    return facts | ({"version": digest(key, weights)} if weights else {})
