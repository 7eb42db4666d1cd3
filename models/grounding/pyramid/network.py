"""A video becomes a pyramid of points. Given a query, each point guesses a span around itself.

Times are in rows: row i lasts from i to i + 1.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from showtell.models.grounding.pyramid.layers import Block, Convolution, Fusion, halve, shifted
from showtell.models.grounding.pyramid.options import PyramidOptions

HEAD_SPACINGS = (1, 2)
GAP = max(HEAD_SPACINGS)  # absent points after each level, so that the head never reads across two
LIKENESS_LAGS, LIKENESS_GAIN = (-2, -1, 1, 2), 3
WORD_REACH = 8
FIRST_OUTPUT = (-4.0, 2.0, 2.0)  # few points are positive, and a moment is about four strides long
FIRST_MATCH = -2.0


class Pyramid(NamedTuple):
    """Videos, ready for any query. The points of all levels lie end to end, the finest first."""

    rows: Tensor  # [videos, rows, width]: each row alone, projected
    points: Tensor  # [videos, points, width]
    present: Tensor  # [videos, points]
    centres: Tensor  # [points]
    strides: Tensor  # [points]

    def take(self, videos: Tensor) -> Pyramid:
        # Not by indexing, whose gradient CPU threads add up in any order, so that a seed would not fix a run.
        rows, points = (part.index_select(0, videos) for part in (self.rows, self.points))
        return self._replace(rows=rows, points=points, present=self.present[videos])


class Answers(NamedTuple):
    logits: Tensor  # [queries, points]
    spans: Tensor  # [queries, points, 2]
    matches: Tensor  # [queries, rows]: the logit that a row, seen alone, is in the moment


def quiet_linear(inputs: int, outputs: int, gain: float) -> nn.Linear:
    """Starts small, so that directions which training never shows add little noise on new footage."""
    layer = nn.Linear(inputs, outputs)
    layer.weight.data *= gain
    return layer


class PyramidNetwork(nn.Module):
    video_mean: Tensor
    video_scale: Tensor

    def __init__(self, options: PyramidOptions, video_width: int, word_width: int) -> None:
        super().__init__()
        self.options, width, heads = options, options.width, options.heads
        self.register_buffer("video_mean", torch.zeros(video_width))
        self.register_buffer("video_scale", torch.ones(()))
        self.video_input = quiet_linear(video_width, width, 0.2)
        self.likeness_input = nn.Linear(len(LIKENESS_LAGS), width)
        self.levels = nn.ModuleList(Block(width, heads, options.reach) for _ in range(options.levels))
        self.norm = nn.LayerNorm(width)

        self.word_input = nn.Sequential(nn.Linear(word_width, width), nn.LayerNorm(width))
        self.word_block = Block(width, heads, WORD_REACH)

        self.fusion = Fusion(width, heads)
        self.head = nn.ModuleList(Convolution(width, spacing) for spacing in HEAD_SPACINGS)
        self.output = quiet_linear(width, 3, 0.1)
        self.output.bias.data = torch.tensor(FIRST_OUTPUT)
        # The match is linear in the features, so it cannot learn the training footage by heart.
        self.match_rows, self.match_words = quiet_linear(video_width, width, 0.1), nn.Linear(width, width)
        self.match_bias = nn.Parameter(torch.tensor(FIRST_MATCH))

    def standardise_on(self, rows: Tensor) -> None:
        """One scale for all features, so that one which hardly varies is not blown up into noise."""
        self.video_mean.copy_(rows.mean(0))
        self.video_scale.copy_((rows - self.video_mean).square().mean().clamp(min=1e-8).rsqrt())

    def disturb(self, rows: Tensor) -> Tensor:
        """The same noise and dropout all through a crop: they cannot be averaged away, and hide no cut."""
        noise = self.options.feature_noise * torch.randn_like(rows[:, :1])
        return (rows + noise) * functional.dropout(torch.ones_like(noise), self.options.feature_dropout)

    def encode_video(self, rows: Tensor, present: Tensor) -> Pyramid:
        """Takes [videos, rows, video_width], and the mask that is False at padding."""
        rows = (rows - self.video_mean) * self.video_scale * present[..., None]
        # How like its neighbours a row is shows where things change, whatever the things are.
        units = functional.normalize(rows, dim=-1)
        likeness = torch.stack([(units * shifted(units, lag)).sum(-1) for lag in LIKENESS_LAGS], -1)
        rows = self.disturb(rows) if self.training else rows

        level = self.video_input(rows) + self.likeness_input(LIKENESS_GAIN * likeness)
        points, masks, centres, strides = [], [], [], []
        for number, block in enumerate(self.levels):
            level = block(level, present)
            points.append(functional.pad(level, (0, 0, 0, GAP)))
            masks.append(functional.pad(present, (0, GAP)))
            centres.append((torch.arange(level.shape[1] + GAP, device=rows.device) + 0.5) * 2**number)
            strides.append(torch.full_like(centres[-1], 2**number))
            level, present = halve(level, present)
        return Pyramid(
            self.match_rows(rows),
            self.norm(torch.cat(points, 1)),
            torch.cat(masks, 1),
            torch.cat(centres),
            torch.cat(strides),
        )

    def encode_words(self, words: Tensor, present: Tensor) -> Tensor:
        return self.word_block(self.word_input(words), present)

    def forward(self, pyramid: Pyramid, words: Tensor, present: Tensor) -> Answers:
        """Takes a video for each query, the encoded words [queries, length, width] and their mask."""
        points = self.fusion(pyramid.points, words, present)
        for layer in self.head:
            points = layer(points, pyramid.present)
        logits, before, after = self.output(points).unbind(-1)
        distances = torch.stack([-functional.softplus(before), functional.softplus(after)], -1)
        spans = pyramid.centres[:, None] + distances * pyramid.strides[:, None]

        sentence = self.match_words((words * present[..., None]).sum(1) / present.sum(1, keepdim=True))
        matches = (pyramid.rows * sentence[:, None]).sum(-1) * self.options.width**-0.5 + self.match_bias
        return Answers(logits, spans, matches)
