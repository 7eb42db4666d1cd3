"""A Faster R-CNN that is trained on the user's boxes, on either engine."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from PIL import Image
from torch import Tensor

from showtell.models.checkpoints import Card, unpack
from showtell.models.detectors.backbone import ResNetLevels
from showtell.models.detectors.boxes import Boxes
from showtell.models.detectors.metrics import average_precisions, mean_of
from showtell.models.detectors.pictures import Example, augment, on_device, run_scaled
from showtell.models.detectors.torchvision_rcnn import TorchvisionRcnn
from showtell.models.devices import Compute
from showtell.models.options import RcnnShape

BoxedPicture = tuple[Callable[[], Image.Image], Boxes]


class TrainedDetector:
    def __init__(self, card: Card, compute: Compute) -> None:
        """The card gives `engine`, `architecture`, `shape` and `labels`."""
        self.card, self.compute, self.shape = card, compute, RcnnShape(**card["shape"])
        self.resnet = ResNetLevels(card["architecture"], self.shape)
        engine: Any = TorchvisionRcnn
        if card["engine"] == "detectron2":
            from showtell.models.detectors.detectron2_rcnn import Detectron2Rcnn

            engine = Detectron2Rcnn
        self.network = engine(self.resnet, self.shape, len(card["labels"])).to(compute.device).eval()

    @classmethod
    def load(cls, checkpoint: bytes, compute: Compute) -> Self:
        weights, card = unpack(checkpoint)
        detector = cls(card, compute)
        detector.network.load_state_dict(weights)
        return detector

    def detect(self, pictures: Sequence[Image.Image], min_score: float) -> list[Boxes]:
        short_side = self.shape.short_sides[-1]
        return run_scaled(lambda scaled: self.network(scaled, min_score), pictures, short_side, self.compute)


class DetectorTask:
    def __init__(
        self, detector: TrainedDetector, train: Sequence[BoxedPicture], held_out: Sequence[BoxedPicture]
    ) -> None:
        self.detector, self.model, self.train, self.held_out = detector, detector.network, train, held_out

    def __len__(self) -> int:
        return len(self.train)

    def batch(self, indexes: list[int], rng: np.random.Generator) -> list[Example]:
        samples = [(read(), boxes) for read, boxes in (self.train[index] for index in indexes)]
        return augment(samples, self.detector.shape.short_sides, rng)

    def losses(self, batch: list[Example]) -> dict[str, Tensor]:
        return self.model.losses(on_device(batch, self.detector.compute.device))

    def precisions(self, pictures: Sequence[BoxedPicture]) -> dict[int, float]:
        """AP at IoU 0.5, in percent, of each class that these pictures have."""
        found = [self.detector.detect([read()], min_score=0.05)[0] for read, _ in pictures]
        return average_precisions(found, [boxes for _, boxes in pictures])

    def validate(self) -> float | None:
        return mean_of(self.precisions(self.held_out))
