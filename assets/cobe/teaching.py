"""Builds COBE or one of its baselines, and trains it on one lesson."""

from typing import TYPE_CHECKING, Any

from showtell.assets.cobe.lessons import Lesson
from showtell.assets.fitting import WEIGHTS, building, save_weights, train_task
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder
from showtell.assets.store.incremental import Facts
from showtell.models.cobe.metrics import NO_CONTEXT
from showtell.models.options import Pretrained

if TYPE_CHECKING:
    from showtell.models.cobe.class_detector import ClassDetector
    from showtell.models.cobe.detector import CobeDetector
    from showtell.models.training import Task


def classes_of(lesson: Lesson) -> list[tuple[str, str]]:
    bare = {(thing.noun, NO_CONTEXT) for frame in lesson.train for thing in frame.things}
    return sorted(bare | set(lesson.taught))


def build(
    step: Step, lesson: Lesson, backbone: Pretrained, language_model: Pretrained
) -> CobeDetector | ClassDetector:
    settings = step.settings.cobe
    with building(step, lesson.schedule):
        from showtell.models.cobe.class_detector import ClassDetector
        from showtell.models.cobe.detector import CobeDetector
        from showtell.models.detectors.backbone import architecture_of
        from showtell.models.detectors.torchvision_rcnn import start_from

        card: dict[str, Any] = {
            "model": settings.model,
            "architecture": architecture_of(backbone),
            "shape": settings.network.model_dump(),
            "head": settings.head.model_dump(),
        }
        detector: CobeDetector | ClassDetector
        if settings.model == "cobe":
            card["language_model"] = step.relocate(language_model).model_dump()
            detector = CobeDetector(card, step.compute)
        else:
            detector = ClassDetector(card | {"classes": classes_of(lesson)}, step.compute)
        start_from(detector.network.rcnn, backbone)
    return detector


def reopen(step: Step, lesson: Lesson, checkpoint: Folder) -> CobeDetector | ClassDetector:
    with building(step, lesson.schedule):
        from showtell.models.cobe.loading import load_network

        return load_network(checkpoint.read(WEIGHTS), step.compute, step.relocate)


def task_of(detector: CobeDetector | ClassDetector, lesson: Lesson, is_trained: bool) -> Task:
    from showtell.models.cobe.class_detector import ClassDetector
    from showtell.models.cobe.class_task import ClassTask
    from showtell.models.cobe.task import CobeTask

    if isinstance(detector, ClassDetector):
        detector.add_classes(classes_of(lesson))
        return ClassTask(detector, lesson.train, lesson.val, lesson.source, lesson.taught)
    lesson.source.embed(lesson.train, detector.encoder)
    # The task centres and scales the words anew, which would move what a trained network has learned.
    scales = {name: value.clone() for name, value in detector.network.named_buffers(recurse=False)}
    task = CobeTask(detector, lesson.train, lesson.val, lesson.source, lesson.taught)
    if is_trained:
        detector.network.load_state_dict(scales, strict=False)
    return task


def teach(
    step: Step, detector: CobeDetector | ClassDetector, lesson: Lesson, result: Folder, is_trained: bool
) -> Facts:
    task = task_of(detector, lesson, is_trained)
    facts = train_task(
        step, task, lesson.schedule, result, "val noun mAP" if lesson.nouns_only else "val mAP"
    )
    learned = {"tuples": lesson.tuples, "nouns_only": lesson.nouns_only}
    held_out = {"held_out": step.settings.cobe.held_out} if step.settings.cobe.held_out else {}
    save_weights(result, task.model, detector.card | learned | held_out)
    return facts | lesson.facts
