import zoneinfo
from datetime import datetime
from typing import Annotated, Literal, Self

from cronsim import CronSim, CronSimError
from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from showtell.assets.settings.cobe import Cobe
from showtell.assets.settings.grounding import Grounding
from showtell.assets.settings.search import Search
from showtell.models.options import C3DShape, Options, RcnnShape, Schedule

Share = Annotated[float, Field(ge=0, le=1)]
Name = Annotated[str, Field(min_length=1)]

OFF = "off"
NARRATION = "narration"
DETR = "facebook/detr-resnet-50"


class Videos(Options):
    folder: str = "videos"  # empty in a project that has only grounding.feature_files


class Split(Options):
    val: Share = 0.1
    test: Share = 0.15
    group_by: Literal["video", "folder"] = "video"

    @model_validator(mode="after")
    def some_are_left_to_train(self) -> Self:
        if self.val + self.test >= 1:
            raise ValueError("val and test must add up to less than 1")
        return self


class Narration(Options):
    language: str = Field(default="en", pattern=r"^[A-Za-z]{2,3}([-_]\w+)*$")
    asr: Name = "openai/whisper-base"
    captions: str = ""


class Frames(Options):
    jpeg_quality: int = Field(default=90, ge=1, le=100)


class FrameFeatures(Options):
    model: Name = "facebook/dinov2-small"
    side: int = Field(default=224, ge=28)


class C3D(C3DShape):
    weights: Name = OFF
    fps: float = Field(default=30.0, gt=0, le=240)
    stride: int = Field(default=16, ge=1, le=16)
    clips: str = ""
    videos: str = ""
    refit: NonNegativeInt = 0
    training: Schedule = Schedule(batch_size=16, learning_rate=1e-3, weight_decay=0.05)


class Epic(Options):
    boxes: str = ""
    images: str = ""
    nouns: str = ""
    engine: Literal["detectron2", "torchvision"] = "detectron2"
    refit: NonNegativeInt = 0
    network: RcnnShape = RcnnShape()
    training: Schedule = Schedule(batch_size=4, learning_rate=5e-4)


class Detector(Options):
    model: Name = DETR
    short_side: int = Field(default=480, ge=32, le=1333)
    min_score: Share = 0.05
    config: str = ""  # detectron2's, which makes `model` its weights
    classes: tuple[Annotated[str, Field(pattern=r"\S")], ...] = ()
    classes_from: str = ""  # a file, or NARRATION, which the next three are for
    max_nouns: PositiveInt = 300
    min_spoken: PositiveInt = 3
    refit: NonNegativeInt = 0

    @property
    def has_classes(self) -> bool:
        return bool(self.classes or self.classes_from)

    @property
    def is_open_vocabulary(self) -> bool:
        return self.has_classes and not self.config

    @property
    def usual_threshold(self) -> float:
        """Scores mean different things to different models. docs/labelling.md says how these were chosen."""
        if self.is_open_vocabulary:
            return 0.3
        return 0.85 if self.model == DETR else PseudoBoxes().threshold

    @field_validator("classes", mode="before")
    @classmethod
    def is_list(cls, names: object) -> object:
        if isinstance(names, str) and names:
            raise ValueError('write a list, as in ["pan", "onion"], or set detector.classes_from')
        return names or ()

    @model_validator(mode="after")
    def classes_suit_the_model(self) -> Self:
        if self.classes and self.classes_from:
            raise ValueError("set detector.classes or detector.classes_from, and clear the other")
        if self.model == "epic" and (self.config or self.has_classes):
            raise ValueError("epic takes no detector.config, detector.classes or detector.classes_from")
        if self.config and (not self.has_classes or self.classes_from == NARRATION):
            raise ValueError(
                "detector.config needs the classes that its weights were trained on, "
                "in detector.classes or in a file named by detector.classes_from"
            )
        return self


class PseudoBoxes(Options):
    threshold: Share = 0.7  # unless the detector has a `usual_threshold` of its own
    window_s: float = Field(default=2.0, ge=0, le=3600)
    neighbours: int = Field(default=0, ge=0, le=2)
    neighbour_iou: float = Field(default=0.3, gt=0, le=1)

    @model_validator(mode="after")
    def neighbours_are_looked_at(self) -> Self:
        if self.neighbours and self.window_s < 1:
            raise ValueError("neighbours needs a window_s of 1 or more, or the detector sees none of them")
        return self


class Shards(Options):
    max_megabytes: PositiveFloat = 256.0


class Automation(Options):
    watch_every_s: PositiveInt = 30
    settle_s: NonNegativeFloat = 30.0
    retrain_cron: str = "0 3 * * *"
    timezone: str = ""

    @field_validator("retrain_cron")
    @classmethod
    def is_cron(cls, text: str) -> str:
        try:
            if len(text.split()) != 5:
                raise CronSimError("five fields are needed")
            CronSim(text, datetime.now())
        except CronSimError as error:
            raise ValueError(f'{error}. Write it as in "0 3 * * *", for 3:00 each night') from error
        return text

    @field_validator("timezone")
    @classmethod
    def is_zone(cls, name: str) -> str:
        if name and name not in zoneinfo.available_timezones():
            raise ValueError("there is no such time zone. Write it as in Europe/Paris")
        return name


class Checks(Options):
    max_set_aside: Share = 0.1
    min_narrated: Share = 0.8


class Store(Options):
    url: Name = "store"


class Ray(Options):
    worker_cpus: PositiveInt = 2
    worker_gpus: NonNegativeFloat = 1.0  # for the stages with a network, in a cluster that has GPUs


class Settings(Options):
    """docs/settings.md says what each key means."""

    preset: Literal["default", "paper", "tacos", "activitynet"] = "default"
    device: str = Field(default="auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    engine: Literal["local", "ray"] = "local"
    ray: Ray = Ray()
    store: Store = Store()
    videos: Videos = Videos()
    split: Split = Split()
    narration: Narration = Narration()
    frames: Frames = Frames()
    frame_features: FrameFeatures = FrameFeatures()
    c3d: C3D = C3D()
    epic: Epic = Epic()
    detector: Detector = Detector()
    pseudo_boxes: PseudoBoxes = PseudoBoxes()
    shards: Shards = Shards()
    grounding: Grounding = Grounding()
    cobe: Cobe = Cobe()
    search: Search = Search()
    automation: Automation = Automation()
    checks: Checks = Checks()

    @model_validator(mode="after")
    def parts_fit_together(self) -> Self:
        if self.pseudo_boxes.threshold < self.detector.min_score:
            raise ValueError("pseudo_boxes.threshold is below detector.min_score: lower that one too")
        if self.grounding.feature_files and not self.grounding.annotations:
            raise ValueError("grounding.feature_files needs grounding.annotations as well")
        if not (self.videos.folder or self.grounding.feature_files):
            raise ValueError(
                "videos.folder is empty, which only a project with grounding.feature_files can be"
            )
        if self.c3d.weights == "train" and not self.c3d.clips:
            raise ValueError("c3d.weights = train needs c3d.clips, a file of labelled clips")
        if self.c3d.training.batch_size < 2:
            raise ValueError("c3d.training.batch_size must be at least 2, for batch norm")
        if self.detector.model == "epic" and not self.epic.boxes:
            raise ValueError("detector.model = epic needs epic.boxes, epic.images and epic.nouns")
        if self.epic.boxes and not (self.epic.images and self.epic.nouns):
            raise ValueError("epic.boxes needs epic.images and epic.nouns as well")
        return self
