"""The paper's model: VTC, asymmetric co-attention, connected attention and multi-stage aggregation."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from showtell.models.grounding.contrast import Side, VideoTextContrast
from showtell.models.grounding.paper.attention import SkipConnectedBlock
from showtell.models.grounding.paper.proposals import MultiStageHead, best_spans, mlp, xavier
from showtell.models.grounding.paper.targets import tokens_inside
from showtell.models.grounding.paper.variants import PARTS
from showtell.models.options import GroundingShape, PaperVariant

MASKED_SHARE = 0.15
NOISE_TOKENS = 4  # from one draw of the feature noise to the next
FIRST_VIDEO_SPREAD = 0.25  # of the projected features before training; the position codes have 0.7


class Examples(NamedTuple):
    video: Tensor  # [batch, clips + 1, video_width]
    words: Tensor  # [batch, length, word_width]
    present: Tensor  # [batch, length], False at padding
    word_ids: Tensor  # [batch, length], the classes that masked words are guessed among
    spans: Tensor  # [batch, 2], the true moments in clips
    query_ids: Tensor  # [batch]


def position_codes(count: int, period: float, width: int, device: torch.device) -> Tensor:
    """[count, width]. The fastest wave turns once in `period` places."""
    places, channels = torch.arange(count, device=device), torch.arange(0, width, 2, device=device)
    angles = 2 * math.pi * places[:, None] / period / 10000 ** (channels / width)
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


def choose_masked(present: Tensor) -> Tensor:
    """Some words of each query: at least one, and never all."""
    draws = torch.rand(present.shape, device=present.device).masked_fill(~present, 2)
    count = (draws < MASKED_SHARE).sum(1).clamp(min=1).minimum(present.sum(1) - 1)
    return draws.argsort(1).argsort(1) < count[:, None]


def drifting_noise(video: Tensor) -> Tensor:
    """Changes over several tokens, as the look of a scene does, so that pooling cannot average it away."""
    batch, tokens, width = video.shape
    knots = torch.randn(batch, width, tokens // NOISE_TOKENS + 1, device=video.device)
    return functional.interpolate(knots, tokens, mode="linear").transpose(1, 2)


class GroundingNetwork(nn.Module):
    """Shapes are those of `Examples`."""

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
        self.shape, width, parts = shape, shape.width, PARTS[variant]
        # Set from the training set. Beside the position codes, features of unit length would be drowned.
        self.register_buffer("video_mean", torch.zeros(video_width))
        self.register_buffer("video_scale", torch.ones(video_width))
        self.video_input, self.word_input = nn.Linear(video_width, width), nn.Linear(word_width, width)
        self.mask_vector = nn.Parameter(torch.randn(width) * 0.02)
        self.video_norm, self.word_norm = nn.LayerNorm(width, eps=1e-12), nn.LayerNorm(width, eps=1e-12)
        self.dropout = nn.Dropout(shape.dropout)
        self.blocks = nn.ModuleList(SkipConnectedBlock(shape, parts) for _ in range(shape.blocks))
        sides = Side(width), Side(width)
        self.start_small(self.video_input, self.word_input, self.blocks, *sides)
        nn.init.normal_(self.video_input.weight, std=FIRST_VIDEO_SPREAD / math.sqrt(video_width))
        self.contrast = VideoTextContrast(*sides, shape.queue_size) if parts.contrast else None
        self.word_head = xavier(mlp(shape, word_classes))
        self.head = MultiStageHead(shape)

    def start_small(self, *modules: nn.Module) -> None:
        """The release's spread of 0.02 at its width of 512, and the same gain at any other."""
        for layer in nn.ModuleList(modules).modules():
            if isinstance(layer, nn.Linear):
                nn.init.normal_(layer.weight, std=0.02 * math.sqrt(512 / self.shape.width))
                nn.init.zeros_(layer.bias)

    def embed(self, video: Tensor, words: Tensor, masked: Tensor | None = None) -> tuple[Tensor, Tensor]:
        video = (video - self.video_mean) * self.video_scale
        if self.training and self.shape.feature_noise:
            video = video + self.shape.feature_noise * math.sqrt(video.shape[2]) * drifting_noise(video)
        video, words = self.video_input(video), self.word_input(words)
        if masked is not None:
            words = torch.where(masked[..., None], self.mask_vector, words)
        tokens, period = video.shape[1], self.shape.position_period
        codes = position_codes(tokens + words.shape[1], period, self.shape.width, video.device)
        video, words = self.video_norm(video + codes[:tokens]), self.word_norm(words + codes[tokens:])
        return self.dropout(video), self.dropout(words)

    def fuse(self, video: Tensor, words: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        if self.contrast is not None:
            video, words = self.contrast.live[0].encoder(video), self.contrast.live[1].encoder(words)  # type: ignore
        video = video.expand(len(words), -1, -1)
        for block in self.blocks:
            video, words = block(video, words, present)
        return video, words

    def word_loss(self, words: Tensor, word_ids: Tensor, masked: Tensor, fixed_shapes: bool) -> Tensor:
        """Summed over the masked words, for each sentence that has any."""
        sentences = masked.any(1).sum().clamp(min=1)
        if not fixed_shapes:
            words, word_ids, masked = words[masked], word_ids[masked], masked[masked]
        guesses = self.word_head(self.dropout(words)).flatten(0, -2)
        errors = functional.cross_entropy(guesses, word_ids.flatten(), reduction="none")
        return (errors * masked.flatten()).sum() / sentences

    def losses(
        self,
        video: Tensor,
        words: Tensor,
        present: Tensor,
        word_ids: Tensor,
        spans: Tensor,
        query_ids: Tensor,
        fixed_shapes: bool = False,
    ) -> dict[str, Tensor]:
        """The weighted terms, for the parts of `Examples`.

        With `fixed_shapes`, words and pairs that do not count are worked out too, and weighted by zero.
        The values are the same, but no shape depends on the data, so the host never waits for the device.
        """
        masked, vtc = choose_masked(present), {}
        video, words = self.embed(video, words, masked)
        if self.contrast is not None:
            vtc["vtc"] = self.contrast(video, tokens_inside(spans, video.shape[1]), words, present, query_ids)
        video, words = self.fuse(video, words, present)
        terms = self.head.losses(video, spans, fixed_shapes)
        terms |= {"word": self.word_loss(words, word_ids, masked, fixed_shapes)} | vtc
        return {name: getattr(self.shape.loss_weights, name) * term for name, term in terms.items()}

    def forward(self, video: Tensor, words: Tensor, present: Tensor, count: int) -> list[list[list[float]]]:
        """For each query, its best (start, end, score), with times as shares of the video.

        `video` may be a batch of one, which all the queries then ask about.
        """
        spans, logits = self.head(self.fuse(*self.embed(video, words), present)[0])
        return best_spans((spans / self.shape.clips).clamp(0, 1), logits.sigmoid(), self.shape.nms_iou, count)
