"""The kinds of detector that `detector.model` can name. None loads its network until it must detect."""

import json
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from showtell.assets.detections.class_file import FORMS, ClassList, read_class_file
from showtell.assets.detections.detectron2_config import detectron2_folder, read_config
from showtell.assets.epic_detector.fit import LABELS
from showtell.assets.errors import ShowtellError
from showtell.assets.fitting import WEIGHTS
from showtell.assets.narration_matches.frequent_nouns import pinned_nouns
from showtell.assets.narration_matches.vocabulary import UNUSED_LABEL, detectable
from showtell.assets.settings.schema import NARRATION
from showtell.assets.step import Step
from showtell.assets.store.keys import digest
from showtell.models.detectors.boxes import Detector
from showtell.models.model_files import model_file
from showtell.models.options import Pretrained

OPEN_VOCABULARY = ("owlvit", "owlv2")  # transformers' model types


class Labeller(ABC):
    step: Step
    classes: ClassList
    identity: list[Any]  # all that its boxes depend on

    @abstractmethod
    def load(self) -> Detector: ...

    @property
    def findable(self) -> list[str]:
        """The classes to listen for."""
        return detectable(list(self.classes.labels.values()))


class EpicLabeller(Labeller):
    def __init__(self, step: Step) -> None:
        self.step, self.record = step, step.inputs["epic_detector"].record
        if self.record.off:
            raise ShowtellError("detector.model is epic, so make epic_detector first.")
        self.classes = ClassList(dict(enumerate(step.result("epic_detector").read_json(LABELS))))
        self.identity = [self.record.version]

    def load(self) -> Detector:
        from showtell.models.detectors.trained import TrainedDetector

        if self.record.settings["epic.engine"] == "detectron2":
            detectron2_folder()  # the project may have moved to a machine without it
        return TrainedDetector.load(self.step.result("epic_detector").read(WEIGHTS), self.step.compute)


class Detectron2Labeller(Labeller):
    def __init__(self, step: Step) -> None:
        self.step, settings = step, step.settings.detector
        if not step.project.path(settings.model).is_file():
            raise ShowtellError(
                f"With detector.config, detector.model must be a .pkl or .pth file, and {settings.model} "
                "is not. For a transformers model, set detector.config to nothing."
            )
        self.weights, self.classes = step.pin(settings.model), given_classes(step)
        self.options = read_config(settings.config, step.project.folder).options
        step.models[settings.config] = digest(repr(sorted(self.options.items())))  # YAML holds more than JSON
        self.identity = [self.weights.identity, step.models[settings.config], self.classes.labels]

    def load(self) -> Detector:
        detectron2_folder()
        from showtell.models.detectors.detectron2_checkpoint import Detectron2Detector

        count = max(self.classes.labels) + 1
        return Detectron2Detector(self.options, Path(self.weights.name), count, self.step.compute)


class FixedClassLabeller(Labeller):
    def __init__(self, step: Step, model: Pretrained, id2label: dict[str, str]) -> None:
        self.step, self.model = step, model
        self.classes = ClassList(dict(sorted((int(number), label) for number, label in id2label.items())))
        self.identity = [model.identity, step.settings.detector.short_side]

    def load(self) -> Detector:
        from showtell.models.detectors.pretrained import TransformersDetector

        return TransformersDetector(self.model, self.step.settings.detector.short_side, self.step.compute)


class OpenVocabularyLabeller(Labeller):
    def __init__(self, step: Step, model: Pretrained) -> None:
        self.step, self.model, given = step, model, given_classes(step)
        names = sorted(set(given.labels.values()) - {UNUSED_LABEL})  # their order changes no box
        if not names:
            raise ShowtellError(f"The detector's list names no class but {UNUSED_LABEL}.")
        self.classes, self.identity = ClassList(dict(enumerate(names)), given.nouns), [model.identity, names]

    @property
    def findable(self) -> list[str]:
        return list(self.classes.labels.values())

    def load(self) -> Detector:
        from showtell.models.detectors.open_vocabulary import OpenVocabularyDetector

        return OpenVocabularyDetector(self.model, self.findable, self.step.compute)


def given_classes(step: Step) -> ClassList:
    settings = step.settings.detector
    if settings.classes_from not in ("", NARRATION):
        return read_class_file(step.project.path(settings.classes_from))
    return ClassList(dict(enumerate(settings.classes or pinned_nouns(step))))


def choose_labeller(step: Step) -> Labeller:
    settings = step.settings.detector
    if settings.model == "epic":
        return EpicLabeller(step)
    if settings.config:
        return Detectron2Labeller(step)
    if step.project.path(settings.model).is_file():
        raise ShowtellError(f"{settings.model} is one file. If it is detectron2's, set detector.config too.")
    return transformers_labeller(step, step.pin(settings.model))


def transformers_labeller(step: Step, model: Pretrained) -> Labeller:
    with step.loading():
        config = json.loads(model_file(model, "config.json").read_bytes())
    named, has_classes = f"detector.model: {model.name}", step.settings.detector.has_classes
    is_detector = "ObjectDetection" in str(config.get("architectures"))
    if is_detector and config.get("model_type") in OPEN_VOCABULARY:
        if not has_classes:
            raise ShowtellError(
                f"{named} must be told what to find. List detector.classes, or set detector.classes_from "
                f"to {NARRATION} or to a file. {FORMS}"
            )
        return OpenVocabularyLabeller(step, model)
    if is_detector and "text_config" in config:
        raise ShowtellError(f"{named} is neither OWL-ViT nor OWLv2, the open-vocabulary detectors supported.")
    if not is_detector or "id2label" not in config:
        raise ShowtellError(f"{named} is not a detector with a list of classes.")
    if has_classes:
        raise ShowtellError(
            f"{named} has classes of its own. Clear detector.classes and detector.classes_from, "
            "or name an open-vocabulary model, such as google/owlvit-base-patch32."
        )
    return FixedClassLabeller(step, model, config["id2label"])
