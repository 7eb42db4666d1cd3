"""COCO's instances, with optional `contexts` on annotations, and `video`, `time_s` and `spoken` on images."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from showtell.assets.annotations.box_file import BoxedFrame, BoxedObject, BoxFile, boxed_object, one_spelling
from showtell.assets.annotations.documents import reading

COCO_KEYS = {"images", "annotations", "categories"}


@dataclass(frozen=True)
class CocoFile:
    """By id, and as the file has them: no box is cut or dropped."""

    labels: dict[Any, str]
    frames: dict[Any, BoxedFrame]


def read_coco(path: Path, document: dict[str, Any]) -> CocoFile:
    labels = _by_id(path, document, "categories", lambda category: category["name"])
    frames = _by_id(path, document, "images", _empty_frame)
    things: dict[tuple[Any, bool], list[BoxedObject]] = defaultdict(list)  # by image, and whether a crowd
    for index, annotation in enumerate(document["annotations"] or ()):
        with reading(path, f"annotations[{index}]"):
            image_id, category_id = annotation["image_id"], annotation["category_id"]
            if image_id not in frames:
                raise ValueError(f"image {image_id!r} is not among 'images'")
            if category_id not in labels:
                raise ValueError(f"category {category_id!r} is not among 'categories'")
            is_crowd = bool(int(annotation.get("iscrowd") or 0))
            # Some tools give a crowd only its mask.
            bbox = (annotation.get("bbox") or [0] * 4) if is_crowd else annotation["bbox"]
            thing = boxed_object(labels[category_id], corners_of(bbox), annotation.get("contexts") or ())
            things[image_id, is_crowd].append(thing)
    for image_id, frame in frames.items():
        objects, crowds = things[image_id, False], things[image_id, True]
        frames[image_id] = frame._replace(objects=tuple(objects), crowds=tuple(crowds))
    return CocoFile(labels, frames)


def read_coco_boxes(path: Path, document: dict[str, Any]) -> BoxFile:
    found = BoxFile()
    # A picture without boxes stays: in COCO it says that none of the classes is there.
    for frame in read_coco(path, document).frames.values():
        kept = tuple(fitted for thing in frame.objects for fitted in found.fit(thing, frame.size))
        found.frames.append(frame._replace(objects=kept))
        found.dropped += len(frame.crowds)
    return found


def corners_of(bbox: Any) -> tuple[float, float, float, float]:
    if not isinstance(bbox, list) or len(bbox) != 4:
        raise ValueError(f"bbox is [x, y, width, height], not {bbox!r}")
    x, y, width, height = map(float, bbox)
    return x, y, x + width, y + height


def _by_id[Value](
    path: Path, document: dict[str, Any], key: str, read: Callable[[Any], Value]
) -> dict[Any, Value]:
    with reading(path, repr(key)):
        found = {record["id"]: read(record) for record in document[key]}
        if len(found) < len(document[key]):
            raise ValueError(f"two {key} have the same id")
    return found


def _empty_frame(image: dict[str, Any]) -> BoxedFrame:
    size = (int(image["width"]), int(image["height"])) if image.get("width") and image.get("height") else None
    time_s = None if image.get("time_s") is None else float(image["time_s"])
    name = image["file_name"].replace("\\", "/") if image.get("file_name") else None
    if not isinstance(nouns := image.get("spoken"), list | None):
        raise ValueError(f"`spoken` of image {image['id']!r} must be a list of nouns")
    spoken = None if nouns is None else tuple(map(one_spelling, nouns))
    return BoxedFrame(image.get("video"), time_s, name, size, (), spoken=spoken)
