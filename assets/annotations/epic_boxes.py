"""EPIC-KITCHENS-55's object labels, with contexts from a `contexts` column or from its actions."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from showtell.assets.annotations.box_file import BoxedFrame, BoxedObject, BoxFile, Size, boxed_object
from showtell.assets.annotations.documents import read_document, reading
from showtell.assets.annotations.epic_actions import ACTIONS, NOUNS, VERBS, read_actions
from showtell.assets.annotations.nouns import NounClass, read_noun_classes, spoken_order
from showtell.assets.annotations.tables import list_cell, read_rows, whole_number
from showtell.assets.source_files import is_file

VIDEO_INFO = "EPIC_video_info.csv"


class _Video(NamedTuple):
    frames_per_s: float = 60.0  # videos of other rates than 59.94 were resampled to 60
    size: Size | None = None


def read_epic_boxes(path: Path, text: str, nouns: Sequence[NounClass], derive_contexts: bool) -> BoxFile:
    found = _read_boxes(path, text, nouns)
    has_contexts = any(thing.contexts for frame in found.frames for thing in frame.objects)
    if has_contexts or not (derive_contexts and is_file(path.with_name(ACTIONS))):
        return found
    needed = [VERBS] if nouns else [VERBS, NOUNS]
    if missing := [name for name in needed if not path.with_name(name).is_file()]:
        found.notes.append(
            f"{path.name} is not joined to its actions: put {' and '.join(missing)} beside it."
        )
        return found
    if not nouns:  # boxes and actions meet by class, and the `noun` column has any of a class's names
        nouns = read_noun_classes(path.with_name(NOUNS))
        found = _read_boxes(path, text, nouns)

    actions = read_actions(path.with_name(ACTIONS), {noun.id: noun.label for noun in nouns})
    for index, frame in enumerate(found.frames):
        during = partial(actions.contexts, str(frame.video), frame.time_s or 0)
        joined = (boxed_object(thing.label, thing.box, during(thing.label)) for thing in frame.objects)
        found.frames[index] = frame._replace(objects=tuple(joined))
    if any(thing.contexts for frame in found.frames for thing in frame.objects):
        found.contexts_from = "EPIC-KITCHENS' actions"
    else:
        found.notes.append(
            f"No box of {path.name} is named by an action in {ACTIONS}, so none has a context."
        )
    return found


def _read_boxes(path: Path, text: str, nouns: Sequence[NounClass]) -> BoxFile:
    labels = {noun.id: noun.label for noun in nouns}
    videos = _read_video_info(path.with_name(VIDEO_INFO))
    required = dict.fromkeys(("video_id", "frame", "noun_class" if nouns else "noun", "bounding_boxes"), ())
    found = BoxFile()
    objects: dict[tuple[str, str, int], list[BoxedObject]] = defaultdict(list)
    for place, cells, _ in read_rows(path, text, required, {"participant_id": (), "contexts": ()}):
        with reading(path, place):
            video, number = cells["video_id"], whole_number(cells, "frame")
            if not video or number < 1:
                raise ValueError("expected a video_id, and a frame counted from 1")
            participant = cells.get("participant_id") or video.partition("_")[0]
            contexts = list_cell(cells.get("contexts", ""))
            for box in list_cell(cells["bounding_boxes"]):
                if not isinstance(box, tuple | list) or len(box) != 4:
                    raise ValueError(f"a box is (top, left, height, width), not {box!r}")
                top, left, height, width = map(float, box)
                corners = (left, top, left + width, top + height)
                thing = boxed_object(_label(cells, labels), corners, contexts)
                objects[participant, video, number] += found.fit(thing, videos[video].size)
    for (participant, video, number), boxed in sorted(objects.items()):
        # Only the objects in use are boxed, so a frame without boxes says nothing.
        if boxed:
            time_s = (number - 1) / videos[video].frames_per_s
            image = f"{participant}/{video}/{number:010d}.jpg"
            found.frames.append(BoxedFrame(video, time_s, image, videos[video].size, tuple(boxed)))
    return found


def _label(cells: dict[str, str], labels: dict[int, str]) -> str:
    if not labels:
        return spoken_order(cells["noun"])
    if (noun_id := whole_number(cells, "noun_class")) not in labels:
        raise ValueError(f"noun_class {noun_id} is not in the noun file")
    return labels[noun_id]


def _read_video_info(path: Path) -> dict[str, _Video]:
    videos: dict[str, _Video] = defaultdict(_Video)
    if path.is_file():
        for place, cells, _ in read_rows(
            path, read_document(path), {"video": (), "fps": ()}, {"resolution": ()}
        ):
            with reading(path, place):
                is_ntsc = abs(float(cells["fps"].replace(",", ".")) - 59.94) < 0.01
                # What the boxes of the few videos of other sizes are measured in is not documented.
                size = (1920, 1080) if cells.get("resolution") == "1920x1080" else None
                videos[cells["video"]] = _Video(60_000 / 1001 if is_ntsc else 60.0, size)
    return videos
