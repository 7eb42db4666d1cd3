"""What the training loop needs to train Tuple Faster R-CNN or a plain one."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from showtell.models.cobe.class_detector import ClassDetector
from showtell.models.cobe.metrics import Frame, Thing, Tuples, score_tuples, tuples_to_score
from showtell.models.cobe.task import CobeTask, Reader, training_boxes
from showtell.models.detectors.fast_sampling import FastSampler
from showtell.models.detectors.metrics import mean_of
from showtell.models.detectors.pictures import Example, augment, on_device
from showtell.models.detectors.torchvision_rcnn import Sampled, sample_regions
from showtell.models.ranks import shared_out

Batch = tuple[list[Example], Tensor]  # and the shares of ClassNetwork.losses


class ClassTask:
    samples_at_once, val_slack = CobeTask.samples_at_once, CobeTask.val_slack

    def __init__(
        self,
        detector: ClassDetector,
        train: Sequence[Frame],
        val: Sequence[Frame],
        read: Reader,
        tuples: Tuples,
    ) -> None:
        self.detector, self.model = detector, detector.network
        self.train, self.val, self.read, self.tuples = train, val, read, tuples_to_score(val, tuples)
        self.place = {pair: index for index, pair in enumerate(detector.classes)}
        self.sample: Callable[[Sequence[Example]], Sampled] = (
            partial(sample_regions, self.model.rcnn)
            if detector.compute.device == "cpu"
            else FastSampler(self.model.rcnn, compiled=True)
        )

    def __len__(self) -> int:
        return len(self.train)

    def shares_of(self, thing: Thing) -> Tensor:
        """[classes]: equal over the thing's tuples."""
        own = {self.place[pair] for word in thing.contexts if (pair := (thing.noun, word)) in self.place}
        places = torch.tensor(sorted(own) or [self.place[thing.noun, ""]])
        return torch.zeros(len(self.place)).index_fill(0, places, 1 / len(places))

    def batch(self, indexes: list[int], rng: np.random.Generator) -> Batch:
        samples, shares = [], list[Tensor]()
        for frame in (self.train[index] for index in indexes):
            samples.append((self.read.picture(frame), training_boxes(frame, len(shares))))
            shares += map(self.shares_of, frame.things)
        return augment(samples, self.detector.shape.short_sides, rng), torch.stack(shares)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        device = self.detector.compute.device
        return self.model.losses(self.sample(on_device(batch[0], device)), batch[1].to(device))

    def validate(self) -> float | None:
        if not (self.val and self.tuples):
            return None
        places = self.detector.embed_tuples(self.tuples)
        found = shared_out(
            lambda frame: self.detector.detect([self.read.picture(frame)], places)[0], self.val
        )
        return mean_of(score_tuples(found, self.val, self.tuples))
