"""COBE's network with an ordinary classifier in place of its embedding: Tuple and plain Faster R-CNN."""

from collections.abc import Sequence
from typing import Self

import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

from showtell.models.checkpoints import Card, unpack
from showtell.models.cobe.metrics import Tuples
from showtell.models.cobe.network import BOXES_KEPT, EmbeddingBranch
from showtell.models.detectors.backbone import ResNetLevels
from showtell.models.detectors.boxes import Boxes
from showtell.models.detectors.pictures import run_scaled
from showtell.models.detectors.torchvision_rcnn import SMOOTH_L1_BETA, Sampled, build_faster_rcnn
from showtell.models.devices import Compute
from showtell.models.options import RcnnShape

# The places of classes that were not asked for. As in COBE, an asked noun's other contexts are not in the
# softmax, where they would take the share that a box's several tuples split in training.
OTHER_NOUN, OTHER_CONTEXT = -1, -2


class ClassNetwork(nn.Module):
    """Logit 0 is the background's. As in COBE, all classes share one box regressor."""

    def __init__(self, resnet: ResNetLevels, shape: RcnnShape, classes: int, score_floor: float) -> None:
        super().__init__()
        self.rcnn = build_faster_rcnn(resnet, shape, EmbeddingBranch(shape.head_width, classes + 1))
        self.rcnn.roi_heads.score_thresh = score_floor
        self.rcnn.roi_heads.detections_per_img = None  # capped once the classes not asked for are gone

    def classify(
        self, features: dict[str, Tensor], regions: list[Tensor], sizes: list[tuple[int, int]]
    ) -> tuple[Tensor, Tensor]:
        heads = self.rcnn.roi_heads
        return heads.box_predictor(heads.box_head(heads.box_roi_pool(features, regions, sizes)))

    def losses(self, sampled: Sampled, shares: Tensor) -> dict[str, Tensor]:
        """A region's label is its row in `shares` [boxes, classes], since a box may carry several tuples."""
        logits, deltas = self.classify(sampled.features, sampled.regions, sampled.sizes)
        wanted = torch.block_diag(shares.new_ones(1, 1), shares)[sampled.labels + 1]
        on_object = sampled.labels >= 0
        box = functional.smooth_l1_loss(
            deltas[on_object], sampled.true_deltas[on_object], beta=SMOOTH_L1_BETA, reduction="sum"
        )
        own = {"class": functional.cross_entropy(logits, wanted), "box": box / len(logits)}
        return own | sampled.proposal_losses

    def forward(self, pictures: Sequence[Tensor], places: Tensor) -> list[tuple[Tensor, Tensor, Tensor]]:
        """`places` [classes] gives the label to report each class under, or is negative to leave it out."""
        images, _ = self.rcnn.transform([pixels / 255 for pixels in pictures])
        features = self.rcnn.backbone(images.tensors)
        proposals, _ = self.rcnn.rpn(images, features)
        logits, deltas = self.classify(features, proposals, images.image_sizes)
        logits[:, 1:].masked_fill_(places == OTHER_CONTEXT, -torch.inf)
        decoded = self.rcnn.roi_heads.postprocess_detections(
            logits, deltas.repeat(1, logits.shape[1]), proposals, images.image_sizes
        )
        found = []
        for corners, scores, classes in zip(*decoded, strict=True):
            labels = places[classes - 1]
            kept = (labels >= 0).nonzero()[:BOXES_KEPT, 0]
            found.append((corners[kept], labels[kept], scores[kept]))
        return found


class ClassDetector:
    """A class is a (noun, context) tuple. The context is empty for a box that has no other class."""

    def __init__(self, card: Card, compute: Compute) -> None:
        """The card gives `architecture`, `shape`, `head` and `classes`."""
        self.card, self.compute, self.shape = card, compute, RcnnShape(**card["shape"])
        self.resnet = ResNetLevels(card["architecture"], self.shape)
        network = ClassNetwork(self.resnet, self.shape, len(self.classes), card["head"]["score_floor"])
        self.network = network.to(compute.device).eval()

    @classmethod
    def load(cls, checkpoint: bytes, compute: Compute) -> Self:
        weights, card = unpack(checkpoint)
        detector = cls(card, compute)
        detector.network.load_state_dict(weights)
        return detector

    @property
    def classes(self) -> list[tuple[str, str]]:
        return [(noun, context) for noun, context in self.card["classes"]]

    @torch.no_grad()
    def add_classes(self, tuples: Tuples) -> None:
        """Each starts as the mean of its noun's classes, so that few examples need teach only the context."""
        layer, known = self.network.rcnn.roi_heads.box_predictor.embedding, self.classes
        new = [pair for pair in tuples if pair not in known]
        kin = [[row for row, (other, _) in enumerate(known, 1) if other == noun] for noun, _ in new]
        for name, old in list(layer.named_parameters()):
            added = [(old[rows] if rows else old[1:]).mean(0, keepdim=True) for rows in kin]
            setattr(layer, name, nn.Parameter(torch.cat([old, *added])))
        self.card["classes"] = known + new

    def embed_tuples(self, tuples: Tuples) -> Tensor:
        """[classes]: each one's place in `tuples`, if it has one. A tuple that is no class is never found."""
        place = {pair: index for index, pair in enumerate(tuples)}
        nouns = {noun for noun, _ in tuples}
        places = [place.get(pair, OTHER_CONTEXT if pair[0] in nouns else OTHER_NOUN) for pair in self.classes]
        return torch.tensor(places, device=self.compute.device)

    def detect(self, pictures: Sequence[Image.Image], places: Tensor) -> list[Boxes]:
        short_side = self.shape.short_sides[-1]
        return run_scaled(lambda scaled: self.network(scaled, places), pictures, short_side, self.compute)
