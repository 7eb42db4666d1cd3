"""What the training loop needs to train COBE."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Protocol

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from showtell.models.cobe.detector import CobeDetector
from showtell.models.cobe.metrics import Frame, Thing, Tuples, score_tuples, tuples_to_score
from showtell.models.detectors.boxes import Boxes
from showtell.models.detectors.fast_sampling import FastSampler
from showtell.models.detectors.metrics import mean_of
from showtell.models.detectors.pictures import Example, augment, on_device
from showtell.models.detectors.torchvision_rcnn import Sampled, sample_regions
from showtell.models.ranks import shared_out

Batch = tuple[
    list[Example], Tensor, Tensor, Tensor
]  # and the words, negatives and mask of CobeNetwork.losses

FRAMES_FOR_NEGATIVES = 20_000
# The label of a box that the proposals learn as an object, and the head not at all. torchvision's labels
# are these plus one, and it draws no region that has -1.
UNNAMED = -2


class Reader(Protocol):
    def picture(self, frame: Frame) -> Image.Image: ...

    def words(self, frame: Frame) -> np.ndarray:
        """[things, width]: the language model's vector of the word that named each thing."""


def training_boxes(frame: Frame, first_row: int) -> Boxes:
    """The things are labelled with their rows in the batch."""
    rows = range(first_row, first_row + len(frame.things))
    corners = [*(thing.box for thing in frame.things), *frame.unnamed]
    return Boxes.certain(corners, [*rows, *[UNNAMED] * len(frame.unnamed)])


def detect_all(detector: CobeDetector, frames: Iterable[Frame], read: Reader, tuples: Tuples) -> list[Boxes]:
    embedded = detector.embed_tuples(tuples)
    return shared_out(lambda frame: detector.detect([read.picture(frame)], embedded)[0], list(frames))


class CobeTask:
    samples_at_once = 16  # the paper's batch of 64 lay on 64 GPUs
    val_slack = 0.1  # on a few hundred frames, chance moves mAP by several percent of itself

    def __init__(
        self,
        detector: CobeDetector,
        train: Sequence[Frame],
        val: Sequence[Frame],
        read: Reader,
        tuples: Tuples,
    ) -> None:
        self.detector, self.model = detector, detector.network
        self.train, self.val, self.read, self.tuples = train, val, read, tuples_to_score(val, tuples)
        kinds = sorted({self.kind(thing) for frame in train for thing in frame.things})
        self.kind_ids = {kind: index for index, kind in enumerate(kinds)}
        sources = train[:: 1 + len(train) // FRAMES_FOR_NEGATIVES]
        self.bank = torch.from_numpy(np.concatenate([read.words(frame) for frame in sources])).float()
        self.bank_kinds = self.kinds_in(sources)
        self.model.word_mean.copy_(self.bank.mean(0))
        self.model.word_scale.copy_(self.bank.var(0, correction=0).mean().clamp(min=1e-8).rsqrt())
        self.sample: Callable[[Sequence[Example]], Sampled] = (
            partial(sample_regions, self.model.rcnn)
            if detector.compute.device == "cpu"
            else FastSampler(self.model.rcnn, compiled=True)
        )

    def kind(self, thing: Thing) -> tuple[str, ...]:
        """Words of one kind are not each other's negatives."""
        by_context = self.model.head.negatives_from == "other_contexts"
        return (thing.noun, *sorted(thing.contexts)) if by_context else (thing.noun,)

    def kinds_in(self, frames: Sequence[Frame]) -> Tensor:
        return torch.tensor([self.kind_ids[self.kind(thing)] for frame in frames for thing in frame.things])

    def __len__(self) -> int:
        return len(self.train)

    def batch(self, indexes: list[int], rng: np.random.Generator) -> Batch:
        frames = [self.train[index] for index in indexes]
        samples, words = [], list[np.ndarray]()
        for frame in frames:
            samples.append((self.read.picture(frame), training_boxes(frame, len(words))))
            words += list(self.read.words(frame))
        drawn, allowed = self.draw_negatives(self.kinds_in(frames), rng)
        examples = augment(samples, self.detector.shape.short_sides, rng)
        return examples, torch.from_numpy(np.stack(words)).float(), self.bank[drawn], allowed

    def draw_negatives(self, kinds: Tensor, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Rows of the bank, and the mask [kinds, rows] of those that count against each of `kinds`."""
        drawn = torch.from_numpy(rng.integers(len(self.bank), size=self.model.head.negatives))
        allowed = kinds[:, None] != self.bank_kinds[drawn]
        if self.model.head.negatives_from == "other_classes":
            # A common class would lose much of the shared draw, so each class gets its loss made up.
            for kind in kinds.unique():
                others = (self.bank_kinds != kind).nonzero()[:, 0]
                lost = int((self.bank_kinds[drawn[: self.model.head.negatives]] == kind).sum())
                more = others[rng.integers(len(others), size=lost)] if len(others) else others
                drawn = torch.cat([drawn, more])
                allowed = torch.cat([allowed, (kinds == kind)[:, None].expand(-1, len(more))], 1)
        return drawn, allowed

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        device = self.detector.compute.device
        words, negatives, allowed = (part.to(device, non_blocking=True) for part in batch[1:])
        return self.model.losses(self.sample(on_device(batch[0], device)), words, negatives, allowed)

    def validate(self) -> float | None:
        if not (self.val and self.tuples):
            return None
        found = detect_all(self.detector, self.val, self.read, self.tuples)
        return mean_of(score_tuples(found, self.val, self.tuples))
