"""The detector that `detector.model` names: the project's own, or a transformers model."""

import json
from functools import cached_property

from showtell.assets.epic_detector.fit import LABELS
from showtell.assets.errors import ShowtellError
from showtell.assets.fitting import WEIGHTS
from showtell.assets.step import Step
from showtell.models.detectors.boxes import Detector
from showtell.models.model_files import model_file


class Labeller:
    def __init__(self, step: Step) -> None:
        self.step, settings = step, step.settings.detector
        self.model = None if settings.model == "epic" else step.pin(settings.model)
        own = step.inputs["epic_detector"].record
        if self.model is None and own.off:
            raise ShowtellError("detector.model is epic, so make epic_detector first.")
        self.identity = [self.model.identity, settings.short_side] if self.model else [own.version]

    @cached_property
    def labels(self) -> dict[int, str]:
        """Read without loading the network."""
        if self.model is None:
            return dict(enumerate(self.step.result("epic_detector").read_json(LABELS)))
        with self.step.loading():
            config = json.loads(model_file(self.model, "config.json").read_bytes())
        if "id2label" not in config or "ObjectDetection" not in str(config.get("architectures")):
            raise ShowtellError(
                f"detector.model: {self.model.name} is not a detector with a list of classes."
            )
        return dict(sorted((int(number), label) for number, label in config["id2label"].items()))

    @cached_property
    def detector(self) -> Detector:
        step = self.step
        with step.loading():
            if self.model is None:
                from showtell.models.detectors.trained import TrainedDetector

                return TrainedDetector.load(step.result("epic_detector").read(WEIGHTS), step.compute)
            from showtell.models.detectors.pretrained import TransformersDetector

            return TransformersDetector(self.model, step.settings.detector.short_side, step.compute)
