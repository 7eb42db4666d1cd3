"""Layers over [batch, length, width], with a mask `present` [batch, length] that is False at padding."""

import torch
from torch import Tensor, nn
from torch.nn import functional

CHUNK = 16  # rows that share one matrix product in local attention
HIDDEN = -1e4  # added to a logit, it leaves a weight of exactly zero, and no NaN where all are hidden


def shifted(rows: Tensor, by: int) -> Tensor:
    """At each place, the row that lies `by` places before it, or zeros."""
    return functional.pad(rows, (0, 0, abs(by), abs(by))).narrow(1, abs(by) - by, rows.shape[1])


def halve(rows: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
    """The mean of each pair of rows. A last odd row stands alone."""
    odd = rows.shape[1] % 2
    sums = functional.pad(rows * present[..., None], (0, 0, 0, odd)).unflatten(1, (-1, 2)).sum(2)
    counts = functional.pad(present, (0, odd)).unflatten(1, (-1, 2)).sum(2)
    return sums / counts.clamp(min=1)[..., None], counts > 0


class Convolution(nn.Module):
    """A residual layer that sees each row with those `spacing` places before and after it."""

    def __init__(self, width: int, spacing: int = 1) -> None:
        super().__init__()
        self.spacing, self.norm, self.mix = spacing, nn.LayerNorm(width), nn.Linear(3 * width, width)

    def forward(self, rows: Tensor, present: Tensor) -> Tensor:
        seen = functional.pad(self.norm(rows) * present[..., None], (0, 0, self.spacing, self.spacing))
        taps = [seen.narrow(1, tap * self.spacing, rows.shape[1]) for tap in range(3)]
        return rows + self.mix(torch.cat(taps, -1)).relu()


class LocalAttention(nn.Module):
    """A residual layer in which each row attends to those within `reach`, at a cost linear in length."""

    def __init__(self, width: int, heads: int, reach: int) -> None:
        super().__init__()
        self.heads, self.reach = heads, reach
        self.norm = nn.LayerNorm(width)
        self.inputs, self.output = nn.Linear(width, 3 * width), nn.Linear(width, width)
        # The only notion of position, so a video may be longer than any seen in training.
        self.offset_bias = nn.Parameter(torch.zeros(heads, 2 * reach + 1))

    def forward(self, rows: Tensor, present: Tensor) -> Tensor:
        length, reach, window = rows.shape[1], self.reach, CHUNK + 2 * self.reach
        margins = (reach, reach + -length % CHUNK)
        padded = functional.pad(self.inputs(self.norm(rows)), (0, 0, *margins))
        # Each is [batch, chunks, heads, width / heads, window].
        queries, keys, values = padded.unfold(1, window, CHUNK).unflatten(2, (3, self.heads, -1)).unbind(2)
        logits = queries[..., reach:-reach].mT @ keys * keys.shape[-2] ** -0.5

        places = torch.arange(window, device=rows.device)
        offsets = places - places[:CHUNK, None]  # [CHUNK, window]; `reach` is the row itself
        seen = functional.pad(present, margins).unfold(1, window, CHUNK)[:, :, None, None]
        seen = seen & (offsets >= 0) & (offsets <= 2 * reach)
        logits = (logits + self.offset_bias[:, offsets.clamp(0, 2 * reach)]).masked_fill(~seen, HIDDEN)
        mixed = logits.softmax(-1) @ values.mT
        return rows + self.output(mixed.transpose(2, 3).flatten(3).flatten(1, 2)[:, :length])


class Block(nn.Module):
    def __init__(self, width: int, heads: int, reach: int) -> None:
        super().__init__()
        self.attention, self.convolution = LocalAttention(width, heads, reach), Convolution(width)

    def forward(self, rows: Tensor, present: Tensor) -> Tensor:
        return self.convolution(self.attention(rows, present), present)


class Fusion(nn.Module):
    """Each point attends to a query's words, and they scale and shift its features."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.asks, self.keys = nn.Linear(width, width), nn.Linear(width, width)
        self.values = nn.Linear(width, 2 * width)

    def forward(self, points: Tensor, words: Tensor, present: Tensor) -> Tensor:
        """`present` is the words' mask."""
        asks, keys, values = (
            part.unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for part in (self.asks(points), self.keys(words), self.values(words))
        )
        logits = (keys * keys.shape[-1] ** -0.5 @ asks.mT).masked_fill(~present[:, None, :, None], HIDDEN)
        heard = logits.softmax(-2).mT @ values
        scale, shift = heard.transpose(1, 2).flatten(2).chunk(2, -1)  # half of the heads give each
        return points * scale + shift
