"""COCO's instance files, with optional `contexts` on annotations, and `video` and `time_s` on images."""

from pathlib import Path
from typing import Any

from showtell.assets.annotations.box_file import BoxedFrame, BoxedObject, BoxFile
from showtell.assets.annotations.documents import reading


def read_coco_boxes(path: Path, document: dict[str, Any]) -> BoxFile:
    with reading(path, "'categories'"):
        labels = {category["id"]: category["name"] for category in document["categories"]}
    with reading(path, "'images'"):
        frames = {image["id"]: _empty_frame(image) for image in document["images"]}
        if len(frames) < len(document["images"]):
            raise ValueError("two images have the same id")
    found = BoxFile()
    objects: dict[Any, list[BoxedObject]] = {image_id: [] for image_id in frames}
    for index, annotation in enumerate(document["annotations"] or ()):
        with reading(path, f"annotations[{index}]"):
            image_id, category_id = annotation["image_id"], annotation["category_id"]
            if image_id not in frames:
                raise ValueError(f"image {image_id!r} is not among 'images'")
            if category_id not in labels:
                raise ValueError(f"category {category_id!r} is not among 'categories'")
            if int(annotation.get("iscrowd") or 0):
                found.dropped += 1
                continue
            x, y, width, height = map(float, annotation["bbox"])
            corners, contexts = (x, y, x + width, y + height), annotation.get("contexts") or ()
            objects[image_id] += found.fit(labels[category_id], corners, frames[image_id].size, contexts)
    # A picture without boxes stays: in COCO it says that none of the classes is there.
    found.frames = [frame._replace(objects=tuple(objects[image_id])) for image_id, frame in frames.items()]
    return found


def _empty_frame(image: dict[str, Any]) -> BoxedFrame:
    size = (int(image["width"]), int(image["height"])) if image.get("width") and image.get("height") else None
    time_s = None if image.get("time_s") is None else float(image["time_s"])
    name = image["file_name"].replace("\\", "/") if image.get("file_name") else None
    return BoxedFrame(image.get("video"), time_s, name, size, ())
