from typing import Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from showtell.assets.settings.grounding import SMALL_TEXT_MODEL
from showtell.models.options import CobeHead, Options, RcnnShape, Schedule


class Cobe(Options):
    annotations: str = ""
    language_model: str = Field(default=SMALL_TEXT_MODEL, min_length=1)
    min_boxes: PositiveInt = 200
    min_class_boxes: PositiveInt = 20
    min_tuple_boxes: PositiveInt = 10
    # What an object that the detector saw and nobody named is taught as. The paper has it as background.
    unnamed: Literal["object", "background"] = "object"
    network: RcnnShape = RcnnShape()
    head: CobeHead = CobeHead()
    training: Schedule = Schedule(max_steps=20_000, batch_size=4, learning_rate=5e-4)
    # The rest are for the paper's experiments: see docs/cobe-experiments.md.
    model: Literal["cobe", "tuple_rcnn", "faster_rcnn"] = "cobe"
    classifier: str = ""
    embed_with: str = ""
    held_out: tuple[tuple[str, str], ...] = ()  # (noun, context)
    shots: NonNegativeInt = 0
    shot_steps: PositiveInt = 200
    shot_learning_rate: PositiveFloat = 2e-4
    labelled: Literal["off", "after", "alone"] = "off"

    @model_validator(mode="after")
    def experiments_fit_together(self) -> Self:
        if self.classifier and (self.model != "faster_rcnn" or self.labelled != "off"):
            raise ValueError("cobe.classifier needs cobe.model = faster_rcnn and cobe.labelled = off")
        if self.embed_with and self.model != "cobe":
            raise ValueError("cobe.embed_with needs cobe.model = cobe")
        if self.shots and (not self.held_out or self.model == "faster_rcnn" or self.labelled != "off"):
            raise ValueError("cobe.shots needs cobe.held_out, a model of tuples and cobe.labelled = off")
        return self
