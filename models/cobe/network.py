"""Faster R-CNN whose classifier is replaced by a branch that predicts a word's embedding."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import batched_nms, clip_boxes_to_image

from showtell.models.detectors.backbone import ResNetLevels
from showtell.models.detectors.pictures import Example
from showtell.models.detectors.torchvision_rcnn import as_inputs, build_faster_rcnn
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
) -> tuple[Tensor, Tensor]:
    """The two sums of the paper's equation 1. `allowed` [foreground, negatives] masks the negatives."""
    own = (foreground * positives).sum(1, keepdim=True)
    logits = torch.cat([own, (foreground @ negatives.T).masked_fill(~allowed, -torch.inf)], 1)
    if background_logit:
        logits = functional.pad(logits, (0, 1))
    foreground_loss = (logits.logsumexp(1) - own[:, 0]).sum()
    return foreground_loss, functional.pad(background @ negatives.T, (0, 1)).logsumexp(1).sum()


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
        self, examples: Sequence[Example], words: Tensor, negatives: Tensor, allowed: Tensor
    ) -> dict[str, Tensor]:
        """A box's label is its row in `words`, and in `allowed` [words, negatives]."""
        images, targets = self.rcnn.transform(*as_inputs(examples))
        features = self.rcnn.backbone(images.tensors)
        proposals, proposal_losses = self.rcnn.rpn(images, features, targets)
        regions, _, labels, true_deltas = self.rcnn.roi_heads.select_training_samples(proposals, targets)
        embeddings, deltas = self.embed_regions(features, regions, images.image_sizes)

        rows = torch.cat(labels) - 1
        on_object, rows = rows >= 0, rows[rows >= 0]
        positives, negatives = self.embed_words(words)[rows], self.embed_words(negatives)
        with torch.autocast(embeddings.device.type, enabled=False):
            foreground, background = nce_losses(
                embeddings[on_object],
                positives,
                embeddings[~on_object],
                negatives,
                allowed[rows],
                self.head.background_logit,
            )
        wanted = torch.cat(true_deltas)[on_object]
        box = functional.smooth_l1_loss(deltas[on_object], wanted, beta=1 / 9, reduction="sum")
        sums = {"foreground": foreground, "background": background, "box": box}
        return {name: total / len(embeddings) for name, total in sums.items()} | proposal_losses

    def forward(self, pictures: Sequence[Tensor], tuples: Tensor) -> list[tuple[Tensor, Tensor, Tensor]]:
        """`tuples` is the paper's Z, from `embed_words`. Gives corners, rows of Z and scores."""
        images, _ = self.rcnn.transform([pixels / 255 for pixels in pictures])
        features = self.rcnn.backbone(images.tensors)
        proposals, _ = self.rcnn.rpn(images, features)
        embeddings, deltas = self.embed_regions(features, proposals, images.image_sizes)
        with torch.autocast(embeddings.device.type, enabled=False):
            logits = functional.pad(embeddings @ tuples.T, (0, int(self.head.background_logit)))
        counts = [len(regions) for regions in proposals]
        all_scores = logits.softmax(1)[:, : len(tuples)].split(counts)
        all_corners = self.rcnn.roi_heads.box_coder.decode(deltas, proposals).view(-1, 4).split(counts)

        found = []
        for corners, table, size in zip(all_corners, all_scores, images.image_sizes, strict=True):
            scores, places = table.flatten().topk(min(BOXES_BEFORE_NMS, table.numel()))
            places, scores = places[scores > self.head.score_floor], scores[scores > self.head.score_floor]
            corners, labels = clip_boxes_to_image(corners, size)[places // len(tuples)], places % len(tuples)
            kept = batched_nms(corners, scores, labels, NMS_IOU)[:BOXES_KEPT]
            found.append((corners[kept], labels[kept], scores[kept]))
        return found
