"""What a true moment asks of each token. Spans are [batch, 2], in clips: token i lies on boundary i."""

import math

import torch
from torch import Tensor

BOUNDARY_SPREAD, MIDDLE_SPREAD = 0.25, 0.21233  # sigma, as a share of the moment's length
BOUNDARY_FLOOR, MIDDLE_FLOOR, MIDDLE_PLATEAU = 0.1353, 0.0625, 0.78
NEAR = 0.4  # a token whose target reaches this is close enough to learn an offset from


def tokens_inside(spans: Tensor, tokens: int) -> Tensor:
    """[batch, tokens]: the tokens within each span, or else the one nearest to it."""
    places = torch.arange(tokens, device=spans.device)
    inside = (places >= spans[:, :1]) & (places < spans[:, 1:])
    nearest = places == spans.mean(1, keepdim=True).round().clamp(0, tokens - 1)
    return torch.where(inside.any(1, keepdim=True), inside, nearest)


def stage_targets(spans: Tensor, tokens: int, boundary_plateau: float) -> Tensor:
    """[batch, 3, tokens] for start, middle and end: Gaussians, flattened at the top and the foot."""
    start, end, places = spans[:, :1], spans[:, 1:], torch.arange(tokens, device=spans.device)

    def bell(centre: Tensor, spread: float, plateau: float, floor: float, needed: float) -> Tensor:
        distance = (places - centre).abs()
        targets = torch.exp(-((distance / (spread * (end - start)).clamp(min=1e-6)) ** 2) / 2)
        targets = (targets * (targets >= floor)).masked_fill(targets >= plateau, 1)
        # A moment shorter than a clip may miss every token: the nearest one then stands for it.
        missed = targets.amax(1, keepdim=True) <= needed
        return targets.masked_fill(missed & (places == distance.argmin(1, keepdim=True)), 1)

    boundary = BOUNDARY_SPREAD, boundary_plateau, BOUNDARY_FLOOR, NEAR
    middle = bell((start + end) / 2, MIDDLE_SPREAD, MIDDLE_PLATEAU, MIDDLE_FLOOR, 0)
    return torch.stack([bell(start, *boundary), middle, bell(end, *boundary)], 1)


def most_near(tokens: int, boundary_plateau: float) -> int:
    """How many tokens can be near one boundary of a moment: 66 of 129."""
    reach = BOUNDARY_SPREAD * math.sqrt(-2 * math.log(min(NEAR, boundary_plateau)))  # in moment lengths
    # The stretch is widest when it and the moment together just fill the video.
    return min(tokens, math.ceil(2 * reach / (1 + reach) * (tokens - 1)) + 1)


def offset_pairs(targets: Tensor, boundary_plateau: float) -> tuple[Tensor, Tensor]:
    """Token pairs [batch, slots, 2] near both boundaries, and each one's share of its sample's loss.

    The number of slots depends on the number of tokens alone. Spare ones have a share of zero.
    """
    values, places = targets[:, ::2].topk(most_near(targets.shape[2], boundary_plateau))
    near = ((values[:, 0, :, None] >= NEAR) & (values[:, 1, None] >= NEAR)).flatten(1)
    pairs = torch.stack(torch.broadcast_tensors(places[:, 0, :, None], places[:, 1, None]), -1)
    return pairs.flatten(1, 2), near / near.sum(1, keepdim=True)
