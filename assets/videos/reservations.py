"""Keeps val and test videos, present and future, out of what C3D and the detector are fitted on."""

from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath

from showtell.assets.annotations.video_names import VideoNames
from showtell.assets.step import Step
from showtell.assets.store.ledger import Ledger
from showtell.assets.videos.files import list_folder
from showtell.assets.videos.library import ids_by_path
from showtell.assets.videos.scan import content_id, on_disk
from showtell.assets.videos.sources import LocalSource


def undecided(step: Step) -> set[str]:
    """Paths in the library that have no split yet, such as those beyond `--limit`."""
    paths = {video.path for video in list_folder(step.project).videos}
    return paths - ids_by_path(step.inputs["videos"]).keys()


def reserve(step: Step, subjects: Mapping[str, str]) -> set[str]:
    """The items whose ledger subject is in train. A new subject joins train, in case its video arrives."""
    with step.project.lock("ledger"):
        step.project.lease.confirm()
        ledger = Ledger(step.store)
        free = {item for item, subject in subjects.items() if ledger.splits.get(subject, "train") == "train"}
        ledger.add({subjects[item]: "train" for item in sorted(free)})
    return free


def reserve_files(step: Step, files: Mapping[str, Path]) -> dict[str, str]:
    """The content id of each of these videos that may be fitted on."""
    source, waiting = step.project.videos, set()
    if isinstance(source, LocalSource):
        waiting = {on_disk(source.folder, path).resolve() for path in undecided(step)}
    ids = {name: content_id(file) for name, file in files.items() if file.resolve() not in waiting}
    return {name: ids[name] for name in sorted(reserve(step, {n: f"id:{i}" for n, i in ids.items()}))}


def reserve_names(step: Step, names: Collection[str]) -> set[str]:
    """For pictures, which only a name ties to a video. The ledger also knows videos that have left."""
    recorded = {s.removeprefix("path:") for s in Ledger(step.store).splits if s.startswith("path:")}
    waiting = undecided(step) - recorded
    library = VideoNames(recorded | waiting)
    paths = {name: library.resolve(name) for name in names}
    return reserve(
        step,
        {
            name: f"path:{path}" if path else f"name:{PurePosixPath(name).stem}"
            for name, path in paths.items()
            if path not in waiting
        },
    )
