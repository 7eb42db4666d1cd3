from functools import partial
from importlib.util import find_spec
from pathlib import Path, PurePosixPath

from PIL import Image

from showtell.assets.annotations.box_file import BoxedFrame, BoxFile, boxed_object
from showtell.assets.annotations.boxes import read_boxes
from showtell.assets.annotations.pictures import opened
from showtell.assets.epic_detector.scores import HELD_OUT_MAP, score_detector, score_notes, thinned
from showtell.assets.errors import ShowtellError
from showtell.assets.fingerprints import fingerprint, stamp
from showtell.assets.fitting import building, held_out, save_weights, summarize_training, train_task
from showtell.assets.stage import Outcome, Summary
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder
from showtell.assets.store.incremental import Facts
from showtell.assets.supervision import noun_classes
from showtell.assets.videos.reservations import reserve_names
from showtell.models.detectors.boxes import Boxes
from showtell.models.options import Pretrained

LABELS = "labels.json"


def fit(step: Step) -> Outcome:
    settings = step.settings.epic
    backbone = step.pin(settings.network.backbone)
    files = [fingerprint(step.project.path(file)) for file in (settings.boxes, settings.nouns)]
    key = step.key(files, backbone.identity)

    def summarize(result: Folder, facts: Facts) -> Summary:
        return Summary(summarize_training(step)(result, facts).metadata, score_notes(facts))

    return step.refresh_whole(key, partial(train_detector, step, backbone), summarize)


def source_of(frame: BoxedFrame) -> str:
    return PurePosixPath(frame.video or frame.image or "").stem


def open_picture(path: Path) -> Image.Image:
    with opened(path) as picture:
        return picture.convert("RGB")


def fitted_to_picture(frame: BoxedFrame, folder: Path, file: BoxFile) -> BoxedFrame:
    """EPIC's boxes can cross the picture's edge, and its pictures are often kept at a smaller size."""
    try:
        with Image.open(folder / str(frame.image)) as picture:
            size = picture.size
    except OSError as error:
        raise ShowtellError(f"epic.boxes names a picture that epic.images does not give: {error}") from error
    scale = size[0] / frame.size[0] if frame.size else 1
    scaled = (boxed_object(thing.label, [scale * edge for edge in thing.box]) for thing in frame.objects)
    return frame._replace(objects=tuple(kept for thing in scaled for kept in file.fit(thing, size)))


def train_detector(step: Step, backbone: Pretrained, result: Folder) -> Facts:
    settings = step.settings.epic
    if settings.engine == "detectron2" and not find_spec("detectron2"):
        raise ShowtellError(
            "detectron2 is not installed. Get it with `make setup` and conda, or set epic.engine=torchvision."
        )
    file = read_boxes(step.project.path(settings.boxes), noun_classes(step.project))
    boxed = [frame for frame in file.frames if frame.objects and frame.image]
    allowed = reserve_names(step, {frame.video for frame in boxed if frame.video})
    usable = [frame for frame in boxed if not frame.video or frame.video in allowed]
    if not usable:
        raise ShowtellError(
            f"{settings.boxes} has no boxes on pictures but those of videos held out of training."
        )
    folder = step.project.path(settings.images)
    fitted = (fitted_to_picture(frame, folder, file) for frame in usable)
    if not (frames := [frame for frame in fitted if frame.objects]):
        raise ShowtellError(
            f"Every box of {settings.boxes} lies outside its picture. Were those scaled down?"
        )
    labels = sorted({thing.label for frame in frames for thing in frame.objects})
    spared = held_out({source_of(frame) for frame in frames})
    sets: dict[bool, list] = {False: [], True: []}
    pictures = []  # the key leaves out which ones the splits allow, and what they hold
    for frame in frames:
        path, things = folder / str(frame.image), frame.objects
        boxes = Boxes.certain(
            [thing.box for thing in things], [labels.index(thing.label) for thing in things]
        )
        sets[source_of(frame) in spared].append((partial(open_picture, path), boxes))
        pictures.append((frame.image, stamp(path)))

    with building(step, settings.training):
        from showtell.models.detectors.backbone import architecture_of
        from showtell.models.detectors.trained import DetectorTask, TrainedDetector

        card = {"engine": settings.engine, "architecture": architecture_of(backbone), "labels": labels}
        detector = TrainedDetector(card | {"shape": settings.network.model_dump()}, step.compute)
        detector.resnet.load_imagenet(backbone)
    task = DetectorTask(detector, sets[False], thinned(sets[True]))
    facts = train_task(step, task, settings.training, result, HELD_OUT_MAP, data=pictures)
    facts |= score_detector(task, labels)
    save_weights(result, detector.network, detector.card)
    result.write_json(LABELS, labels)
    return facts | {
        "engine": settings.engine,
        "classes": len(labels),
        "pictures": len(task),
        "pictures of held-out videos": len(boxed) - len(usable),
        "boxes dropped": file.dropped,
        "boxes clamped": file.clamped,
    }
