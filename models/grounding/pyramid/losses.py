"""Which points answer for a moment, and what they are taught. Times are in rows."""

import torch
from torch import Tensor
from torch.nn import functional

SHORTEST, LONGEST = 2, 8  # the lengths of the moments that a level answers for, in its strides
CENTRE_RADIUS = 1.5  # in strides
FOCAL_ALPHA, FOCAL_GAMMA = 0.5, 2


def levels_for(longest_rows: float) -> int:
    """The fewest levels whose top one answers for a moment of this length."""
    return 1 + int(longest_rows / LONGEST).bit_length()


def assign(centres: Tensor, strides: Tensor, spans: Tensor) -> tuple[Tensor, Tensor]:
    """Whether each point answers for a moment [queries, points], and for which [queries, points, 2].

    `spans` is [queries, spans, 2], and those of no length are padding.
    """
    lengths, middles = spans.diff(dim=-1), spans.mean(-1, keepdim=True)
    long_enough = (lengths >= SHORTEST * strides) | (strides == 1)
    short_enough = (lengths < LONGEST * strides) | (strides == strides.max())
    # At least half a row, so that even the briefest moment has a point.
    radii = torch.minimum(lengths / 2, CENTRE_RADIUS * strides).clamp(min=0.5)
    fits = long_enough & short_enough & ((centres - middles).abs() <= radii) & (lengths > 0)
    shortest = torch.where(fits, lengths, torch.inf).argmin(1)
    return fits.any(1), spans.gather(1, shortest[..., None].expand(-1, -1, 2))


def coverage(spans: Tensor, rows: int) -> Tensor:
    """[queries, rows]: the share of each row that lies in a query's `spans` [queries, spans, 2]."""
    within = (spans[..., None] - torch.arange(rows, device=spans.device)).clamp(0, 1)
    return (within[:, :, 1] - within[:, :, 0]).sum(1).clamp(max=1)


def match_loss(logits: Tensor, covered: Tensor) -> Tensor:
    """Cross-entropy over rows, divided by the rows in moments, as the focal loss is by the points."""
    total = functional.binary_cross_entropy_with_logits(logits, covered, reduction="sum")
    return total / covered.sum().clamp(min=1)


def focal_loss(logits: Tensor, positive: Tensor) -> Tensor:
    """-alpha (1 - p)^gamma log p for each point, where p is the probability given to the truth."""
    log_p = functional.logsigmoid(torch.where(positive, logits, -logits))
    return -torch.where(positive, FOCAL_ALPHA, 1 - FOCAL_ALPHA) * (1 - log_p.exp()) ** FOCAL_GAMMA * log_p


def diou_loss(guesses: Tensor, truths: Tensor) -> Tensor:
    """1 - IoU + (distance between the middles / length of the hull)^2, for each pair of spans."""
    first, last = torch.minimum(guesses, truths), torch.maximum(guesses, truths)
    shared, hull = (first[..., 1] - last[..., 0]).clamp(min=0), last[..., 1] - first[..., 0]
    # Where two spans overlap, their hull is their union.
    return 1 - shared / hull + ((guesses - truths).mean(-1) / hull) ** 2
