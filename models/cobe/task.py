"""What the training loop needs to train COBE."""

from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from showtell.models.cobe.detector import CobeDetector
from showtell.models.cobe.metrics import Frame, Thing, Tuples, score_tuples, tuples_to_score
from showtell.models.detectors.boxes import Boxes
from showtell.models.detectors.metrics import mean_of
from showtell.models.detectors.pictures import Example, augment, on_device

Batch = tuple[list[Example], Tensor, Tensor, Tensor]  # as CobeNetwork.losses takes them

FRAMES_FOR_NEGATIVES = 20_000


class Reader(Protocol):
    def picture(self, frame: Frame) -> Image.Image: ...

    def words(self, frame: Frame) -> np.ndarray:
        """[things, width]: the language model's vector of the word that named each thing."""


def detect_all(detector: CobeDetector, frames: Iterable[Frame], read: Reader, tuples: Tuples) -> list[Boxes]:
    embedded = detector.embed_tuples(tuples)
    return [detector.detect([read.picture(frame)], embedded)[0] for frame in frames]


class CobeTask:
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
            picture, vectors = self.read.picture(frame), self.read.words(frame)
            rows = range(len(words), len(words) + len(vectors))
            samples.append((picture, Boxes.certain([thing.box for thing in frame.things], rows)))
            words += list(vectors)
        drawn = torch.from_numpy(rng.integers(len(self.bank), size=self.model.head.negatives))
        allowed = self.kinds_in(frames)[:, None] != self.bank_kinds[drawn]
        examples = augment(samples, self.detector.shape.short_sides, rng)
        return examples, torch.from_numpy(np.stack(words)).float(), self.bank[drawn], allowed

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        device = self.detector.compute.device
        return self.model.losses(on_device(batch[0], device), *(part.to(device) for part in batch[1:]))

    def validate(self) -> float | None:
        if not (self.val and self.tuples):
            return None
        found = detect_all(self.detector, self.val, self.read, self.tuples)
        return mean_of(score_tuples(found, self.val, self.tuples))
