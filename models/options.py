"""Sizes and training settings of the networks. Free of torch, so that settings load quickly."""

from typing import Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

FORMAT_VERSION = 1  # of checkpoints

# The rows of the paper's ablation. grounding/paper/variants.py says what each is made of.
PaperVariant = Literal["msat", "acb_msat", "cab", "acb_cab", "vtc_msat", "paper"]


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, protected_namespaces=())


class Pretrained(Options):
    """A Hugging Face model at one commit, or a local file or folder."""

    name: str
    revision: str | None = None
    setting: str = ""  # the name as the user gave it, which for a path may count from a project
    identity: str = ""  # the commit, or a hash of the local files


class Schedule(Options):
    epochs: PositiveInt = 10
    max_steps: NonNegativeInt = 0  # 0 for no cap
    batch_size: PositiveInt = 8
    optimizer: Literal["adamw", "sgd"] = "adamw"
    learning_rate: PositiveFloat = 1e-3
    weight_decay: NonNegativeFloat = 0.0
    warmup_steps: NonNegativeInt = 30
    decay: Literal["cosine", "steps", "none"] = "cosine"
    validations: PositiveInt = 5  # spread evenly; the best one's weights are kept
    seed: NonNegativeInt = 0


class C3DShape(Options):
    width: PositiveInt = 64  # channels of the first layer; fc6 has 64 times as many
    side: int = Field(default=112, ge=32)  # pixels
    # This share of a clip's mean picture is taken off. What moves then stands out, and is learned sooner.
    still_fade: float = Field(default=0.0, ge=0, le=1)


class RcnnShape(Options):
    backbone: str = "timm/resnet18.a1_in1k"  # a timm ResNet, on Hugging Face or in a folder
    levels: tuple[Literal[2, 3, 4, 5], ...] = (2, 3, 4, 5)  # level n has a stride of 2**n pixels
    frozen_levels: int = Field(default=2, ge=0, le=5)
    channels: PositiveInt = 64
    anchor_strides: PositiveFloat = 6.0  # an anchor's side, in strides of its level
    pooled_side: PositiveInt = 7
    head_width: PositiveInt = 256
    short_sides: tuple[PositiveInt, ...] = Field(
        default=(256, 288, 320), min_length=1
    )  # the last is for testing
    train_proposals: PositiveInt = 300
    train_regions: PositiveInt = 64
    test_proposals: PositiveInt = 100

    @model_validator(mode="after")
    def levels_are_adjacent(self) -> Self:
        if not self.levels or self.levels != tuple(range(self.levels[0], self.levels[-1] + 1)):
            raise ValueError("levels must rise in steps of one, as in [3, 4, 5]")
        return self


class LossWeights(Options):
    stage: NonNegativeFloat = 0.5
    offset: NonNegativeFloat = 0.5
    match: NonNegativeFloat = 100.0
    word: NonNegativeFloat = 0.5
    vtc: NonNegativeFloat = 0.5


class GroundingShape(Options):
    clips: int = Field(default=32, ge=2, le=512)
    width: int = Field(default=64, ge=2, multiple_of=2)
    heads: PositiveInt = 4
    blocks: PositiveInt = 3
    co_attention_layers: PositiveInt = 2  # in each block, before its connected attention
    # In tokens, of the fastest wave of the position codes. The usual sinusoid has 2 pi.
    position_period: PositiveFloat = 6.0
    dropout: float = Field(default=0.0, ge=0, lt=1)
    # Added in training. Along any one direction, as a share of a token's usual distance from the mean.
    feature_noise: NonNegativeFloat = 0.125
    queue_size: PositiveInt = 1024
    boundary_plateau: float = Field(default=0.7, gt=0, le=1)  # start and end targets above this become 1
    nms_iou: float = Field(default=0.37, ge=0, le=1)
    loss_weights: LossWeights = LossWeights()

    @model_validator(mode="after")
    def heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"heads ({self.heads}) must divide width ({self.width})")
        return self


class CobeHead(Options):
    width: PositiveInt = 256  # of the space that regions and words share
    negatives: PositiveInt = 256
    # The paper draws negatives from other classes alone, which never parts one noun's contexts.
    negatives_from: Literal["other_classes", "other_contexts"] = "other_contexts"
    # The paper has a zero logit for the background in its background loss alone.
    background_logit: bool = True
    score_floor: float = Field(default=0.001, ge=0, le=1)
