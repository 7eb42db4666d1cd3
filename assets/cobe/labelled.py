"""The labelled pictures of `epic.boxes`, as frames that have nouns but no contexts."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from showtell.assets.annotations.boxes import read_boxes
from showtell.assets.epic_detector.fit import fitted_to_picture, open_picture
from showtell.assets.epic_detector.stage import epic_detector
from showtell.assets.errors import ShowtellError
from showtell.assets.step import Step
from showtell.assets.supervision import noun_classes
from showtell.assets.videos.reservations import reserve_names
from showtell.models.cobe.metrics import NO_CONTEXT, Frame, Thing

if TYPE_CHECKING:
    from showtell.models.text_encoders import WordEncoder


class LabelledData:
    def __init__(self, step: Step) -> None:
        """Leaves out the pictures of val and test videos, as `epic_detector` does."""
        epic, project = step.settings.epic, step.project
        if not epic.boxes:
            raise ShowtellError("cobe.labelled needs epic.boxes and epic.images.")
        self.folder: Path = project.path(epic.images)
        self.vectors: dict[str, np.ndarray] = {}
        file = read_boxes(project.path(epic.boxes), noun_classes(project))
        boxed = [frame for frame in file.frames if frame.objects and frame.image]
        names = {frame.video for frame in boxed if frame.video}
        allowed = reserve_names(Step(project, epic_detector, step.options), names)
        self.frames: list[Frame] = []
        for frame in (frame for frame in boxed if not frame.video or frame.video in allowed):
            objects = fitted_to_picture(frame, self.folder, file).objects
            if things := [Thing(thing.label, thing.box, [NO_CONTEXT]) for thing in objects]:
                self.frames.append(Frame(str(frame.image), 0, 0, things, None))  # training needs no size
        if not self.frames:
            raise ShowtellError(f"{epic.boxes} has no boxes on pictures that may be trained on.")

    def picture(self, frame: Frame) -> Image.Image:
        return open_picture(self.folder / frame.key)

    def embed(self, frames: Collection[Frame], encoder: WordEncoder) -> None:
        """There is no sentence, so a noun's vector is that of "the <noun>"."""
        nouns = sorted({thing.noun for frame in frames for thing in frame.things})
        states = encoder.encode([["the", *noun.split()] for noun in nouns])
        self.vectors = {noun: state[1:].mean(0).numpy() for noun, state in zip(nouns, states, strict=True)}

    def words(self, frame: Frame) -> np.ndarray:
        return np.stack([self.vectors[thing.noun] for thing in frame.things])
