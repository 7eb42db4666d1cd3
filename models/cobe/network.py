"""Faster R-CNN whose classifier is replaced by a branch that predicts a word's embedding."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models.detection.image_list import ImageList
from torchvision.ops import batched_nms, clip_boxes_to_image

from showtell.models.detectors.backbone import ResNetLevels
from showtell.models.detectors.torchvision_rcnn import SMOOTH_L1_BETA, Sampled, build_faster_rcnn
from showtell.models.options import CobeHead, RcnnShape

WORD_LAYERS = 5
NMS_IOU, BOXES_BEFORE_NMS, BOXES_KEPT = 0.5, 2000, 100


def nce_losses(
    foreground: Tensor,
    positives: Tensor,
    background: Tensor,
    negatives: Tensor,
    allowed: Tensor,
    background_logit: bool,
    shared: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The two sums of the paper's equation 1. `allowed` [foreground, negatives] masks the negatives.

    The background meets the first `shared` negatives, or all of them.
    """
    own = (foreground * positives).sum(1, keepdim=True)
    logits = torch.cat([own, (foreground @ negatives.T).masked_fill(~allowed, -torch.inf)], 1)
    if background_logit:
        logits = functional.pad(logits, (0, 1))
    foreground_loss = (logits.logsumexp(1) - own[:, 0]).sum()
    return foreground_loss, functional.pad(background @ negatives[:shared].T, (0, 1)).logsumexp(1).sum()


class EmbeddingBranch(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.embedding, self.box = nn.Linear(inputs, width), nn.Linear(inputs, 4)

    def forward(self, regions: Tensor) -> tuple[Tensor, Tensor]:
        return self.embedding(regions), self.box(regions)


class CobeNetwork(nn.Module):
    word_mean: Tensor
    word_scale: Tensor

    def __init__(self, resnet: ResNetLevels, shape: RcnnShape, head: CobeHead, word_width: int) -> None:
        super().__init__()
        self.head = head
        # Like detectron2, the paper's network lets every box over the floor into NMS.
        self.boxes_before_nms = math.inf if resnet.is_detectron2s else BOXES_BEFORE_NMS
        self.rcnn = build_faster_rcnn(resnet, shape, EmbeddingBranch(shape.head_width, head.width))
        # Set from the training words: a language model's vectors share one large direction.
        self.register_buffer("word_mean", torch.zeros(word_width))
        self.register_buffer("word_scale", torch.ones(()))
        self.word_input = nn.Linear(word_width, head.width)
        self.word_layers = nn.ModuleList(nn.Linear(head.width, head.width) for _ in range(WORD_LAYERS - 1))

    def embed_words(self, vectors: Tensor) -> Tensor:
        """From the frozen language model's space to the one shared with regions."""
        x = self.word_input((vectors - self.word_mean) * self.word_scale)
        # Residual, so that the faint trace of a word's context reaches the end of the MLP from the start.
        for layer in self.word_layers:
            x = x + layer(functional.gelu(x)) / len(self.word_layers)
        return x.float()

    def embed_regions(
        self, features: dict[str, Tensor], regions: list[Tensor], sizes: list[tuple[int, int]]
    ) -> tuple[Tensor, Tensor]:
        heads = self.rcnn.roi_heads
        return heads.box_predictor(heads.box_head(heads.box_roi_pool(features, regions, sizes)))

    def losses(
        self, sampled: Sampled, words: Tensor, negatives: Tensor, allowed: Tensor
    ) -> dict[str, Tensor]:
        """A region's label is its row in `words`, and in `allowed` [words, negatives]."""
        embeddings, deltas = self.embed_regions(sampled.features, sampled.regions, sampled.sizes)
        on_object, elsewhere = (sampled.labels >= 0).nonzero()[:, 0], (sampled.labels < 0).nonzero()[:, 0]
        rows = sampled.labels[on_object]
        positives, negatives = self.embed_words(words)[rows], self.embed_words(negatives)
        with torch.autocast(embeddings.device.type, enabled=False):
            foreground, background = nce_losses(
                embeddings[on_object],
                positives,
                embeddings[elsewhere],
                negatives,
                allowed[rows],
                self.head.background_logit,
                self.head.negatives,
            )
        wanted = sampled.true_deltas[on_object]
        box = functional.smooth_l1_loss(deltas[on_object], wanted, beta=SMOOTH_L1_BETA, reduction="sum")
        sums = {"foreground": foreground, "background": background, "box": box}
        return {name: total / len(embeddings) for name, total in sums.items()} | sampled.proposal_losses

    def features_of(self, pictures: Sequence[Tensor]) -> tuple[ImageList, dict[str, Tensor]]:
        images, _ = self.rcnn.transform([pixels / 255 for pixels in pictures])
        return images, self.rcnn.backbone(images.tensors)

    def candidates(self, pictures: Sequence[Tensor]) -> list[tuple[Tensor, Tensor]]:
        """For each picture, its proposals' refined corners [n, 4] and their embeddings [n, width]."""
        images, features = self.features_of(pictures)
        proposals, _ = self.rcnn.rpn(images, features)
        embeddings, deltas = self.embed_regions(features, proposals, images.image_sizes)
        counts = [len(regions) for regions in proposals]
        corners = self.rcnn.roi_heads.box_coder.decode(deltas, proposals).view(-1, 4).split(counts)
        clipped = map(clip_boxes_to_image, corners, images.image_sizes, strict=True)
        return list(zip(clipped, embeddings.split(counts), strict=True))

    def forward(self, pictures: Sequence[Tensor], tuples: Tensor) -> list[tuple[Tensor, Tensor, Tensor]]:
        """`tuples` is the paper's Z, from `embed_words`. Gives corners, rows of Z and scores."""
        found = []
        for corners, embeddings in self.candidates(pictures):
            with torch.autocast(embeddings.device.type, enabled=False):
                logits = functional.pad(embeddings @ tuples.T, (0, int(self.head.background_logit)))
            table = logits.softmax(1)[:, : len(tuples)]
            scores, places = table.flatten().topk(int(min(self.boxes_before_nms, table.numel())))
            places, scores = places[scores > self.head.score_floor], scores[scores > self.head.score_floor]
            corners, labels = corners[places // len(tuples)], places % len(tuples)
            kept = batched_nms(corners, scores, labels, NMS_IOU)[:BOXES_KEPT]
            found.append((corners[kept], labels[kept], scores[kept]))
        return found
