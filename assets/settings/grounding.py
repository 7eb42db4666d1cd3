from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from showtell.models.grounding.pyramid.options import PyramidOptions
from showtell.models.options import GroundingShape, Options, PaperVariant, Schedule

SMALL_TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


class Grounding(Options):
    model: Literal["pyramid", PaperVariant] = "pyramid"
    annotations: str = ""
    feature_files: str = ""
    text_model: str = Field(default=SMALL_TEXT_MODEL, min_length=1)
    features: tuple[Literal["frame_features", "c3d_features"], ...] = ("frame_features", "c3d_features")
    min_queries: PositiveInt = 20
    pyramid: PyramidOptions = PyramidOptions()
    # These two are for the paper's model and its variants, whose training comes from presets.py.
    min_steps: NonNegativeInt = 400  # on a small project, the default epochs would end within the warm-up
    min_crop: float = Field(default=0.8, gt=0, le=1)
    network: GroundingShape = GroundingShape()
    training: Schedule = Schedule(epochs=4, max_steps=20_000, learning_rate=2e-3, weight_decay=0.05)
