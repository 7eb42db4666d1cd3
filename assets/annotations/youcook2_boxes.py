"""YouCook2-BoundingBoxes: for each object of a recipe step, one box a second."""

from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from showtell.assets.annotations.box_file import BoxedFrame, BoxedObject, BoxFile, boxed_object
from showtell.assets.annotations.documents import parse_json, read_document, reading
from showtell.assets.errors import ShowtellError

STEPS = "youcookii_annotations_trainval.json"  # the box file numbers its steps, and this one times them
_PRONOUNS = ("it", "them", "that", "they")  # boxed like objects, but no class


class _Step(NamedTuple):
    start_s: float
    sentence: str


def read_youcook2_boxes(path: Path, document: dict[str, Any], derive_contexts: bool) -> BoxFile:
    """The COBE paper's contexts were labelled by hand and not published. A file may bring its own."""
    with reading(path, "'database'"):
        videos = document["database"]
        things = [t for video in videos.values() for s in video["segments"].values() for t in s["objects"]]
        if not any(box for thing in things for box in thing["boxes"]):
            raise ValueError("every box is empty, as in the public test file. Use the validation file")
        has_contexts = any(row and row.get("contexts") for t in things for row in (t, *t["boxes"]))
    steps = _read_steps(path)
    found = BoxFile(contexts_from="YouCook2's step sentences" if derive_contexts and not has_contexts else "")
    for name, video in videos.items():
        with reading(path, f"video {name!r}"):
            size = (int(video["rwidth"]), int(video["rheight"]) if video.get("rheight") else None)
            objects: dict[float, list[BoxedObject]] = defaultdict(list)
            for step_id, segment in video["segments"].items():
                if not (step := steps.get((name, step_id))):
                    raise ValueError(f"step {step_id} is not in {STEPS}")
                for thing in segment["objects"]:
                    described = _with_contexts(thing, step) if found.contexts_from else thing
                    for second, boxed in _visible(described, found).items():
                        objects[step.start_s + second] += found.fit(boxed, size)
        found.frames += [
            BoxedFrame(name, time_s, None, size, tuple(boxed))
            for time_s, boxed in sorted(objects.items())
            # Where people label only some frames, the others say nothing about contexts.
            if any(thing.contexts or not has_contexts for thing in boxed)
        ]
    return found


def _with_contexts(thing: dict[str, Any], step: _Step) -> dict[str, Any]:
    from showtell.assets.annotations.step_contexts import singular, step_contexts  # loads the dictionary

    label = thing["label"]
    return thing | {"label": singular(label), "contexts": step_contexts(step.sentence, label)}


def _visible(thing: dict[str, Any], counts: BoxFile) -> dict[int, BoxedObject]:
    """By the second within its step."""
    visible = {}
    for second, box in enumerate(thing["boxes"]):
        if not box or int(box["outside"]) or int(box["occluded"]) or thing["label"] in _PRONOUNS:
            counts.dropped += 1
            continue
        corners = (box["xtl"], box["ytl"], box["xbr"], box["ybr"])
        contexts = box.get("contexts") or thing.get("contexts") or ()
        visible[second] = boxed_object(thing["label"], corners, contexts)
    return visible


def _read_steps(box_path: Path) -> dict[tuple[str, str], _Step]:
    path = box_path.with_name(STEPS)
    if not path.is_file():
        raise ShowtellError(f"{box_path} holds no times: put YouCook2's {STEPS} beside it")
    document = parse_json(path, read_document(path))
    with reading(path, "'database'"):
        return {
            (name, str(step["id"])): _Step(float(step["segment"][0]), step.get("sentence", ""))
            for name, video in document["database"].items()
            for step in video["annotations"]
        }
