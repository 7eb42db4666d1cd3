"""The paper's model: VTC, asymmetric co-attention, connected attention and multi-stage aggregation."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from showtell.models.grounding.contrast import Side, VideoTextContrast
from showtell.models.grounding.paper.attention import SkipConnectedBlock
from showtell.models.grounding.paper.proposals import MultiStageHead, best_spans, mlp
from showtell.models.grounding.paper.variants import PARTS
from showtell.models.options import GroundingShape, PaperVariant

MASKED_SHARE = 0.15
WORD_POSITIONS = 65  # sets the scale of the positions; longer queries just count on


def position_codes(count: int, period: int, width: int) -> Tensor:
    angles = (
        2 * math.pi * torch.arange(count)[:, None] / period / 10000 ** (torch.arange(0, width, 2) / width)
    )
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


def choose_masked(present: Tensor) -> Tensor:
    """Some words of each query: at least one, and never all."""
    draws = torch.rand(present.shape, device=present.device).masked_fill(~present, 2)
    count = (draws < MASKED_SHARE).sum(1).clamp(min=1).minimum(present.sum(1) - 1)
    return draws.argsort(1).argsort(1) < count[:, None]


def tokens_inside(spans: Tensor, tokens: int) -> Tensor:
    """The tokens within each span, or else the one nearest to it."""
    places = torch.arange(tokens, device=spans.device)
    nearest = places == spans.mean(1, keepdim=True).round().clamp(0, tokens - 1)
    return nearest | ((places >= spans[:, :1]) & (places < spans[:, 1:]))


class GroundingNetwork(nn.Module):
    """Takes video [batch, clips + 1, video_width], words [batch, length, word_width] and their mask."""

    video_mean: Tensor
    video_scale: Tensor

    def __init__(
        self,
        variant: PaperVariant,
        shape: GroundingShape,
        video_width: int,
        word_width: int,
        word_classes: int,
    ) -> None:
        super().__init__()
        self.shape, width = shape, shape.width
        # Set from the training set. Beside the position codes, features of unit length would be drowned.
        self.register_buffer("video_mean", torch.zeros(video_width))
        self.register_buffer("video_scale", torch.ones(video_width))
        self.video_input, self.word_input = nn.Linear(video_width, width), nn.Linear(word_width, width)
        self.mask_vector = nn.Parameter(torch.randn(width) * 0.02)
        self.video_norm, self.word_norm = nn.LayerNorm(width, eps=1e-12), nn.LayerNorm(width, eps=1e-12)
        self.dropout = nn.Dropout(shape.dropout)
        self.blocks = nn.ModuleList(SkipConnectedBlock(shape, PARTS[variant]) for _ in range(shape.blocks))
        sides = nn.ModuleList([Side(width), Side(width)])
        for layer in (*self.blocks.modules(), *sides.modules()):
            if isinstance(layer, nn.Linear):
                # The paper's 0.02 at its width of 512, and the same gain at any other.
                nn.init.normal_(layer.weight, std=0.02 * math.sqrt(512 / width))
                nn.init.zeros_(layer.bias)
        self.contrast = VideoTextContrast(*sides, shape.queue_size) if PARTS[variant].contrast else None  # type: ignore
        self.word_head = mlp(shape, word_classes)
        self.head = MultiStageHead(shape)

    def embed(self, video: Tensor, words: Tensor, masked: Tensor | None = None) -> tuple[Tensor, Tensor]:
        video, words = self.video_input((video - self.video_mean) * self.video_scale), self.word_input(words)
        if masked is not None:
            words = torch.where(masked[..., None], self.mask_vector, words)
        tokens = video.shape[1]
        codes = position_codes(tokens + words.shape[1], tokens + WORD_POSITIONS, self.shape.width)
        codes = codes.to(video.device)
        video, words = self.video_norm(video + codes[:tokens]), self.word_norm(words + codes[tokens:])
        return self.dropout(video), self.dropout(words)

    def fuse(self, video: Tensor, words: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        if self.contrast:
            video, words = self.contrast.live[0].encoder(video), self.contrast.live[1].encoder(words)  # type: ignore
        for block in self.blocks:
            video, words = block(video, words, present)
        return video, words

    def losses(
        self,
        video: Tensor,
        words: Tensor,
        present: Tensor,
        word_ids: Tensor,
        spans: Tensor,
        query_ids: Tensor,
    ) -> dict[str, Tensor]:
        """`spans` [batch, 2] are the true moments, in clips."""
        masked = choose_masked(present)
        video, words = self.embed(video, words, masked)
        vtc = (
            {"vtc": self.contrast(video, tokens_inside(spans, video.shape[1]), words, present, query_ids)}
            if self.contrast
            else {}
        )
        video, words = self.fuse(video, words, present)
        guesses = self.word_head(self.dropout(words[masked]))
        word = functional.cross_entropy(guesses, word_ids[masked], reduction="sum")
        terms = self.head.losses(video, spans) | {"word": word / masked.any(1).sum().clamp(min=1)} | vtc
        return {name: getattr(self.shape.loss_weights, name) * term for name, term in terms.items()}

    def forward(self, video: Tensor, words: Tensor, present: Tensor, count: int) -> list[list[list[float]]]:
        """For each query, its best (start, end, score), with times as shares of the video."""
        spans, logits = self.head(self.fuse(*self.embed(video, words), present)[0])
        return best_spans((spans / self.shape.clips).clamp(0, 1), logits.sigmoid(), self.shape.nms_iou, count)
