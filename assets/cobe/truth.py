"""The frames that COBE is scored on, from a split of the shards or from an annotation file."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Self

from PIL import Image

from showtell.assets.annotations.box_file import BoxedFrame, BoxedObject, BoxFile
from showtell.assets.annotations.pictures import picture_file, read_picture, stored_size
from showtell.assets.shards.reader import Shards
from showtell.assets.store.folder import Row
from showtell.models.cobe.metrics import Frame, Thing

DERIVED = "derived_contexts"  # in the shards' `about`: the splits whose contexts nobody wrote on the boxes


@dataclass(frozen=True)
class Scene:
    key: str
    video: str  # its path, or that of a picture which belongs to no video
    video_id: str
    header: Row  # as in a sample's JSON
    picture: Callable[[], Image.Image]


@dataclass(frozen=True)
class Truth:
    scenes: Sequence[Scene]
    description: str
    derived: bool  # its tuples are all that actions or sentences happen to hold, and not a chosen set

    @cached_property
    def frames(self) -> list[Frame]:
        return [frame_of(scene.key, scene.header) for scene in self.scenes]

    def only(self, scenes: Iterable[Scene]) -> Self:
        return replace(self, scenes=list(scenes))


def truth_in_shards(shards: Shards, split: str) -> Truth:
    scenes = [
        Scene(
            row["key"], row["video"], row["video_id"], shards.header(row), partial(shards.member, row, "jpg")
        )
        for row in shards.live(split)
    ]
    return Truth(scenes, shards.about["truth"][split], split in shards.about.get(DERIVED, ()))


def truth_in_file(file: BoxFile, name: str, pictures: Path) -> Truth:
    scenes = []
    for number, frame in enumerate(file.frames):
        path, video = picture_file(pictures, frame), str(frame.video or frame.image)
        width, height = frame.size or (None, None)
        header = picture_header(frame, (width, height) if width and height else stored_size(path))
        scenes.append(Scene(str(number), video, video, header, partial(read_picture, path, frame)))
    return Truth(scenes, describe_boxes(name, file.contexts_from), bool(file.contexts_from))


def describe_boxes(name: str, contexts_from: str) -> str:
    return f"the boxes in {name}" + (f", with contexts from {contexts_from}" if contexts_from else "")


def thing_row(thing: BoxedObject) -> Row:
    """`kinds` only where there are some, since a sample's key is made from this."""
    row = {"noun": thing.label, "box": thing.box, "contexts": thing.contexts}
    return row | ({"kinds": dict(thing.kinds)} if thing.kinds else {})


def picture_header(frame: BoxedFrame, size: tuple[int, int]) -> Row:
    things, crowds = list(map(thing_row, frame.objects)), list(map(thing_row, frame.crowds))
    place = {"time_s": frame.time_s, "file_name": frame.image, "width": size[0], "height": size[1]}
    return place | {"things": things, "crowds": crowds, "spoken": frame.spoken}


def frame_of(key: str, header: Row) -> Frame:
    def things(rows: Iterable[Row]) -> list[Thing]:
        # A context that a box lists twice would be a second true box, which nothing could find.
        return [
            Thing(row["noun"], row["box"], list(dict.fromkeys(filter(None, map(str.strip, row["contexts"])))))
            for row in rows
        ]

    crowds = things(header.get("crowds", ()))
    return Frame(key, header["width"], header["height"], things(header["things"]), header["spoken"], crowds)
