"""The pyramid model's settings. Free of torch, so that settings load quickly."""

from typing import Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from showtell.models.options import Options

MOST_CROP_ROWS = 2048  # bounds the memory of a training step


class PyramidOptions(Options):
    """docs/pyramid.md says what each key means."""

    step_s: NonNegativeFloat = 0.0  # 0 for the features' own rate
    levels: int = Field(default=0, ge=0, le=16)  # 0 for as many as the training moments need
    width: int = Field(default=64, ge=2)
    heads: PositiveInt = 4
    reach: PositiveInt = 4
    crop_rows: int = Field(default=64, ge=2, le=MOST_CROP_ROWS)
    crop_queries: PositiveInt = 6
    feature_dropout: float = Field(default=0.3, ge=0, lt=1)
    feature_noise: NonNegativeFloat = 0.5
    average_decay: float = Field(default=0.995, ge=0, lt=1)
    match_weight: NonNegativeFloat = 0.5
    vtc_weight: NonNegativeFloat = 0.0
    queue_size: PositiveInt = 1024
    nms_sigma: PositiveFloat = 0.1

    @model_validator(mode="after")
    def heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"heads ({self.heads}) must divide width ({self.width})")
        return self
