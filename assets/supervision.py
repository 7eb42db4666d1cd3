"""Ties a project's annotation files to its videos."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from showtell.assets.annotations.box_file import BoxedFrame
from showtell.assets.annotations.boxes import read_boxes
from showtell.assets.annotations.epic_actions import ACTIONS, NOUNS, VERBS
from showtell.assets.annotations.epic_boxes import VIDEO_INFO
from showtell.assets.annotations.moment_file import Moment, MomentFile
from showtell.assets.annotations.moments import read_moments
from showtell.assets.annotations.nouns import NounClass, read_noun_classes
from showtell.assets.annotations.pictures import PICTURES
from showtell.assets.annotations.split_files import skipped_files, split_files
from showtell.assets.annotations.video_names import VideoNames
from showtell.assets.annotations.youcook2_boxes import STEPS
from showtell.assets.errors import ShowtellError
from showtell.assets.project import Project
from showtell.assets.source_files import exists
from showtell.assets.stage import Summary
from showtell.assets.store.ledger import SPLITS

COMPANIONS = (ACTIONS, VERBS, NOUNS, VIDEO_INFO, STEPS)  # read from beside a file of boxes


@dataclass
class Annotations[Label]:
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

    def fit(self: Annotations[Moment], video: str, duration_s: float) -> list[Moment]:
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


@dataclass
class BoxAnnotations(Annotations[BoxedFrame]):
    # Those that belong to no video: the folder that holds the file, the split, and the boxes.
    pictures: list[tuple[Path, str, BoxedFrame]] = field(default_factory=list)
    contexts_from: dict[str, str] = field(default_factory=dict)  # by split, where they were derived
    notes: list[str] = field(default_factory=list)

    def add_picture(self, folder: Path, split: str, frame: BoxedFrame) -> None:
        self.covers.add(split)
        self.pictures.append((folder, split, frame))
        self.dropped -= len(frame.crowds)  # a picture's sample keeps them

    def summary(self) -> Summary:
        summary, counts = super().summary(), Counter(split for _, split, _ in self.pictures)
        if unused := counts.pop("train", 0):
            summary.notes.append(f"{unused} training pictures are not used: training needs narration.")
        pictures = {"annotated pictures": counts.total()} if counts else {}
        return Summary(summary.metadata | pictures, summary.notes + self.notes)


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


def box_annotations(
    project: Project, ids: Mapping[str, str], derive_contexts: bool = False
) -> BoxAnnotations:
    found, location = BoxAnnotations(ids), project.settings.cobe.annotations
    found.skipped = skipped_files(project.path(location), boxes=True) if location else []
    for path, split in split_files(project.path(location), boxes=True) if location else []:
        file = read_boxes(path, noun_classes(project), derive_contexts and split != "train")
        found.dropped, found.clamped = found.dropped + file.dropped, found.clamped + file.clamped
        found.notes += file.notes
        if file.contexts_from:
            found.contexts_from |= dict.fromkeys([split] if split else SPLITS, file.contexts_from)
            found.skipped = [name for name in found.skipped if name not in COMPANIONS]
        for frame in file.frames:
            if frame.video is None:
                found.add_picture(path.with_name(PICTURES), split or "test", frame)
            elif frame.time_s is None:
                raise ShowtellError(f"{path}: an image of {frame.video} has no `time_s` to place it there.")
            else:
                found.add(frame.video, split, frame)
    return found


def files_beside_boxes(project: Project) -> dict[str, Path]:
    """What is read with cobe.annotations, and is not covered by the stamp of that file or folder."""
    if not project.settings.cobe.annotations:
        return {}
    location = project.path(project.settings.cobe.annotations)
    folder = location if location.is_dir() else location.parent
    found = [] if location.is_dir() else [folder / name for name in COMPANIONS]
    found += [Path(inner) for inner, _, _ in os.walk(folder / PICTURES)]
    return {f"cobe.annotations: {path.relative_to(folder)}": path for path in found if exists(path)}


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
