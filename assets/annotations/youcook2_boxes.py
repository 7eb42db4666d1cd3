"""YouCook2-BoundingBoxes: for each object of a recipe step, one box a second."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from showtell.assets.annotations.box_file import BoxedFrame, BoxedObject, BoxFile
from showtell.assets.annotations.documents import parse_json, read_document, reading
from showtell.assets.errors import ShowtellError

STEPS = "youcookii_annotations_trainval.json"  # the box file numbers its steps, and this one times them
_PRONOUNS = ("it", "them", "that", "they")  # boxed like objects, but no class


def read_youcook2_boxes(path: Path, document: dict[str, Any]) -> BoxFile:
    with reading(path, "'database'"):
        videos = document["database"]
        steps = (step for video in videos.values() for step in video["segments"].values())
        if not any(box for step in steps for thing in step["objects"] for box in thing["boxes"]):
            raise ValueError("every box is empty, as in the public test file. Use the validation file")
    starts = _step_starts(path)
    found = BoxFile()
    for name, video in videos.items():
        with reading(path, f"video {name!r}"):
            size = (int(video["rwidth"]), int(video["rheight"]) if video.get("rheight") else None)
            objects: dict[float, list[BoxedObject]] = defaultdict(list)
            for step_id, step in video["segments"].items():
                if (name, step_id) not in starts:
                    raise ValueError(f"step {step_id} is not in {STEPS}")
                for thing in step["objects"]:
                    for second, box in enumerate(thing["boxes"]):
                        if (
                            not box
                            or int(box["outside"])
                            or int(box["occluded"])
                            or thing["label"] in _PRONOUNS
                        ):
                            found.dropped += 1
                            continue
                        corners = (box["xtl"], box["ytl"], box["xbr"], box["ybr"])
                        objects[starts[name, step_id] + second] += found.fit(thing["label"], corners, size)
        found.frames += [
            BoxedFrame(name, time_s, None, size, tuple(boxed))
            for time_s, boxed in sorted(objects.items())
            if boxed
        ]
    return found


def _step_starts(box_path: Path) -> dict[tuple[str, str], float]:
    path = box_path.with_name(STEPS)
    if not path.is_file():
        raise ShowtellError(f"{box_path} holds no times: put YouCook2's {STEPS} beside it")
    document = parse_json(path, read_document(path))
    with reading(path, "'database'"):
        return {
            (name, str(step["id"])): float(step["segment"][0])
            for name, video in document["database"].items()
            for step in video["annotations"]
        }
