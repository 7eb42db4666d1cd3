from functools import partial
from importlib.util import find_spec
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image

from showtell.assets.annotations.box_file import BoxedFrame
from showtell.assets.annotations.boxes import read_boxes
from showtell.assets.errors import ShowtellError
from showtell.assets.fingerprints import fingerprint, stamp
from showtell.assets.fitting import building, held_out, save_weights, summarize_training, train_task
from showtell.assets.stage import Outcome
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder
from showtell.assets.store.incremental import Facts
from showtell.assets.supervision import noun_classes
from showtell.assets.videos.reservations import reserve_names
from showtell.models.detectors.boxes import Boxes
from showtell.models.options import Pretrained

LABELS = "labels.json"
MOST_HELD_OUT = 500


def fit(step: Step) -> Outcome:
    settings = step.settings.epic
    backbone = step.pin(settings.network.backbone)
    files = [fingerprint(step.project.path(file)) for file in (settings.boxes, settings.nouns)]
    key = step.key(files, backbone.identity)
    return step.refresh_whole(key, partial(train_detector, step, backbone), summarize_training(step))


def source_of(frame: BoxedFrame) -> str:
    return PurePosixPath(frame.video or frame.image or "").stem


def open_picture(path: Path) -> Image.Image:
    try:
        with Image.open(path) as picture:
            return picture.convert("RGB")
    except OSError as error:
        raise ShowtellError(f"Cannot read the picture {path}: {error}") from error


def boxes_within(frame: BoxedFrame, path: Path, labels: list[str]) -> Boxes:
    """EPIC's boxes can cross the picture's edge."""
    try:
        with Image.open(path) as picture:
            width, height = picture.size
    except OSError as error:
        raise ShowtellError(f"epic.boxes names a picture that epic.images does not give: {error}") from error
    corners = np.clip([thing.box for thing in frame.objects], 0, [width, height] * 2)
    boxes = Boxes.certain(corners.tolist(), [labels.index(thing.label) for thing in frame.objects])
    return boxes.where((corners[:, 2:] > corners[:, :2]).all(1))


def train_detector(step: Step, backbone: Pretrained, result: Folder) -> Facts:
    settings = step.settings.epic
    if settings.engine == "detectron2" and not find_spec("detectron2"):
        raise ShowtellError(
            "detectron2 is not installed. Get it from conda-forge, or set epic.engine=torchvision."
        )
    file = read_boxes(step.project.path(settings.boxes), noun_classes(step.project))
    boxed = [frame for frame in file.frames if frame.objects and frame.image]
    allowed = reserve_names(step, {frame.video for frame in boxed if frame.video})
    frames = [frame for frame in boxed if not frame.video or frame.video in allowed]
    if not frames:
        raise ShowtellError(
            f"{settings.boxes} has no boxes on pictures but those of videos held out of training."
        )
    labels = sorted({thing.label for frame in frames for thing in frame.objects})
    spared = held_out({source_of(frame) for frame in frames})
    sets: dict[bool, list] = {False: [], True: []}
    pictures = []  # the key leaves out which ones the splits allow, and what they hold
    for frame in frames:
        path = step.project.path(settings.images) / str(frame.image)
        sets[source_of(frame) in spared].append(
            (partial(open_picture, path), boxes_within(frame, path, labels))
        )
        pictures.append((frame.image, stamp(path)))

    with building(step, settings.training):
        from showtell.models.detectors.backbone import architecture_of
        from showtell.models.detectors.trained import DetectorTask, TrainedDetector

        card = {"engine": settings.engine, "architecture": architecture_of(backbone), "labels": labels}
        detector = TrainedDetector(card | {"shape": settings.network.model_dump()}, step.compute)
        detector.resnet.load_imagenet(backbone)
    task = DetectorTask(detector, sets[False], sets[True][:: 1 + len(sets[True]) // MOST_HELD_OUT])
    facts = train_task(step, task, settings.training, result, "held-out mAP", data=pictures)
    save_weights(result, detector.network, detector.card)
    result.write_json(LABELS, labels)
    return facts | {
        "engine": settings.engine,
        "classes": len(labels),
        "pictures": len(task),
        "pictures of held-out videos": len(boxed) - len(frames),
        "boxes dropped": file.dropped,
        "boxes clamped": file.clamped,
    }
