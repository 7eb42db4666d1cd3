"""Ties a project's annotation files to its videos."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

from showtell.assets.annotations.box_file import BoxedFrame
from showtell.assets.annotations.boxes import read_boxes
from showtell.assets.annotations.moment_file import Moment, MomentFile
from showtell.assets.annotations.moments import read_moments
from showtell.assets.annotations.nouns import NounClass, read_noun_classes
from showtell.assets.annotations.split_files import skipped_files, split_files
from showtell.assets.annotations.video_names import VideoNames
from showtell.assets.errors import ShowtellError
from showtell.assets.project import Project
from showtell.assets.stage import Summary
from showtell.assets.store.ledger import SPLITS

Label = TypeVar("Label")


@dataclass
class Annotations(Generic[Label]):
    ids: Mapping[str, str]  # of the library's videos, by path
    by_video: dict[str, list[Label]] = field(default_factory=lambda: defaultdict(list))
    claims: list[tuple[str, str]] = field(default_factory=list)  # a video's path, and its split
    covers: set[str] = field(default_factory=set)  # the splits in which they take the narration's place
    unknown: list[str] = field(default_factory=list)  # for each row that names no known video, that name
    skipped: list[str] = field(default_factory=list)  # files
    dropped: int = 0
    clamped: int = 0

    def __post_init__(self) -> None:
        self.names, self.paths = VideoNames(self.ids), dict[str, str | None]()

    def add(self, name: str, split: str | None, label: Label) -> None:
        self.covers.update([split] if split else SPLITS)
        if name not in self.paths:
            self.paths[name] = self.names.resolve(name)
        if path := self.paths[name]:
            self.by_video[self.ids[path]].append(label)
            self.claims += [(path, split)] if split else []
        else:
            self.unknown.append(name)

    def fit(self: "Annotations[Moment]", video: str, duration_s: float) -> list[Moment]:
        """Cuts a video's moments to its real length, which the files may not know."""
        fitted = MomentFile()
        for moment in self.by_video.get(video, []):
            fitted.add(video, moment.sentence, moment.spans, duration_s)
        self.dropped, self.clamped = self.dropped + fitted.dropped, self.clamped + fitted.clamped
        self.by_video[video] = fitted.moments
        return fitted.moments

    def summary(self) -> Summary:
        if not (self.covers or self.dropped):
            return Summary()
        counts = {
            "annotations used": sum(map(len, self.by_video.values())),
            "annotations dropped": self.dropped,
            "annotations clamped": self.clamped,
            "annotations of unknown videos": len(self.unknown),
        }
        notes = [f"These annotation files were not read: {', '.join(self.skipped)}."] if self.skipped else []
        if self.unknown:
            notes.append(f"{len(self.unknown)} annotations name no usable video, such as {self.unknown[0]}.")
        return Summary(counts, notes)


def noun_classes(project: Project) -> list[NounClass]:
    return read_noun_classes(project.path(nouns)) if (nouns := project.settings.epic.nouns) else []


def moment_annotations(project: Project, location: str, ids: Mapping[str, str]) -> Annotations[Moment]:
    found = Annotations[Moment](ids, skipped=skipped_files(project.path(location)) if location else [])
    splits = dict(split_files(project.path(location)) if location else [])
    files = {path: read_moments(path) for path in splits}
    for path in val_files_about_test_videos(files):
        found.skipped.append(f"{path.name} (it describes the test videos of val_2)")
        del files[path]
    for path, file in files.items():
        found.dropped, found.clamped = found.dropped + file.dropped, found.clamped + file.clamped
        for moment in file.moments:
            found.add(moment.video, moment.split or splits[path], moment)
    return found


def val_files_about_test_videos(files: Mapping[Path, MomentFile]) -> list[Path]:
    """ActivityNet's val_1 has other sentences for the videos of val_2, and too few videos of its own."""
    videos = {path.stem.lower(): {moment.video for moment in file.moments} for path, file in files.items()}
    shared = videos.get("val_1", set()) & videos.get("val_2", set())
    return [path for path in files if shared and path.stem.lower() == "val_1"]


def box_annotations(project: Project, ids: Mapping[str, str]) -> Annotations[BoxedFrame]:
    found, location = Annotations[BoxedFrame](ids), project.settings.cobe.annotations
    found.skipped = skipped_files(project.path(location), boxes=True) if location else []
    for path, split in split_files(project.path(location), boxes=True) if location else []:
        file = read_boxes(path, noun_classes(project))
        found.dropped, found.clamped = found.dropped + file.dropped, found.clamped + file.clamped
        for frame in file.frames:
            if frame.video is None or frame.time_s is None:
                raise ShowtellError(
                    f"{path}: {frame.image} has no `video` and `time_s` to place it in the library."
                )
            found.add(frame.video, split, frame)
    return found


def claimed_splits(project: Project, ids: Mapping[str, str]) -> dict[str, str]:
    """By video id, the split that the annotation files put it in."""
    moments = moment_annotations(project, project.settings.grounding.annotations, ids)
    return agreed_splits(moments.claims + box_annotations(project, ids).claims, ids)


def agreed_splits(claims_by_path: Iterable[tuple[str, str]], ids: Mapping[str, str]) -> dict[str, str]:
    claims: dict[str, str] = {}
    for path, split in claims_by_path:
        if claims.setdefault(ids[path], split) != split:
            raise ShowtellError(
                f"The annotations put {path}, or a copy of it, in {claims[ids[path]]} and in {split}."
            )
    return claims
