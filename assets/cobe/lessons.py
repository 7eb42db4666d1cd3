"""What one training learns from: the narration, a few examples of held-out tuples, or labelled pictures."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Protocol

import numpy as np
from PIL import Image

from showtell.assets.cobe.dataset import CobeData
from showtell.assets.cobe.held_out import pick_shots, without_tuples
from showtell.assets.cobe.labelled import LabelledData
from showtell.assets.errors import ShowtellError
from showtell.assets.settings.cobe import Cobe
from showtell.assets.store.incremental import Facts
from showtell.models.cobe.metrics import NO_CONTEXT, Frame, Tuples, count_tuples, nouns_of
from showtell.models.options import Schedule

if TYPE_CHECKING:
    from showtell.models.text_encoders import WordEncoder

MOST_VAL_FRAMES = 500
SEEN_FRAMES_PER_SHOT = 3


class TooLittleData(Exception):
    """No fault: the checkpoint is then empty, and carries this message."""


class Source(Protocol):
    def picture(self, frame: Frame) -> Image.Image: ...

    def embed(self, frames: Collection[Frame], encoder: WordEncoder) -> None: ...

    def words(self, frame: Frame) -> np.ndarray: ...


@dataclass(frozen=True)
class Lesson:
    source: Source
    train: Sequence[Frame]
    val: Sequence[Frame]
    tuples: Tuples  # those that are common in the narration
    schedule: Schedule
    nouns_only: bool = False  # then every context is empty
    facts: Facts = field(default_factory=dict)

    @property
    def taught(self) -> list[tuple[str, str]]:
        """What is validated, and a baseline's classes."""
        return sorted(count_tuples(self.train)) if self.nouns_only else list(self.tuples)


def without_contexts(frames: Sequence[Frame]) -> list[Frame]:
    return [
        replace(frame, things=[replace(t, contexts=[NO_CONTEXT]) for t in frame.things]) for frame in frames
    ]


def training_frames(data: CobeData, nouns: Collection[str], settings: Cobe) -> list[Frame]:
    frames = data.frames("train", nouns)
    return frames if settings.unnamed == "object" else [replace(frame, unnamed=()) for frame in frames]


def narrated_lesson(data: CobeData, settings: Cobe) -> Lesson:
    frames = data.frames("train")
    kept = without_tuples(data, frames, settings.held_out)
    counts = Counter(thing.noun for frame in kept for thing in frame.things)
    nouns = sorted(noun for noun, count in counts.items() if count >= settings.min_class_boxes)
    boxes = sum(counts[noun] for noun in nouns)
    if boxes < settings.min_boxes:
        raise TooLittleData(
            f"Too little data to train COBE: the training videos have "
            f"{counts.total()} pseudo-boxes, {boxes} of them in classes with at least "
            f"{settings.min_class_boxes}, and cobe.min_boxes is {settings.min_boxes}."
        )
    keys = {frame.key for frame in kept}
    train = [frame for frame in training_frames(data, nouns, settings) if frame.key in keys]
    val = without_tuples(data, data.frames("val"), settings.held_out)
    val = val[:: 1 + len(val) // MOST_VAL_FRAMES]
    tuples = sorted(pair for pair, count in count_tuples(train).items() if count >= settings.min_tuple_boxes)
    facts = {"train frames": len(train), "train boxes": boxes, "classes": len(nouns), "tuples": len(tuples)}
    facts["rare classes dropped"] = len(counts) - len(nouns)
    if settings.held_out:
        facts["frames held out"] = len(frames) - len(kept)
    if nouns_only := settings.model == "faster_rcnn":
        train, val = without_contexts(train), without_contexts(val)
    return Lesson(data, train, val, tuples, settings.training, nouns_only, facts)


def shot_lesson(data: CobeData, settings: Cobe) -> Lesson:
    """The shots among seen frames. On the shots alone, a model would give a noun its one context there."""
    seen = narrated_lesson(data, settings)
    nouns = {thing.noun for frame in seen.train for thing in frame.things} | set(nouns_of(settings.held_out))
    frames, seed = training_frames(data, nouns, settings), settings.training.seed
    shots = pick_shots(data, frames, settings.held_out, settings.shots, seed)
    if lacking := set(settings.held_out) - count_tuples(shots).keys():
        raise ShowtellError(f"cobe.shots: no training frame has the held-out tuple {min(lacking)}.")
    keys = {frame.key for frame in seen.train}
    train = [frame for frame in frames if frame.key in keys]
    train += shots * max(1, round(len(train) / SEEN_FRAMES_PER_SHOT / len(shots)))
    steps, rate = settings.shot_steps, settings.shot_learning_rate
    changes = {"epochs": steps, "max_steps": steps, "learning_rate": rate, "warmup_steps": steps // 10}
    # Val has none of these tuples, so the last weights are kept.
    schedule = settings.training.model_copy(update=changes | {"validations": 1})
    return Lesson(data, train, [], [*seen.tuples, *settings.held_out], schedule, facts={"shots": len(shots)})


def labelled_lesson(data: CobeData, labelled: LabelledData, settings: Cobe) -> Lesson:
    """The last weights are kept, whether or not the network has been trained before."""
    schedule = settings.training.model_copy(update={"validations": 1})
    tuples, facts = narrated_lesson(data, settings).tuples, {"labelled pictures": len(labelled.frames)}
    return Lesson(labelled, labelled.frames, [], tuples, schedule, nouns_only=True, facts=facts)
