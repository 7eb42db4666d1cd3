"""Multi-stage aggregation: a span is judged from the features of its start, middle and end.

Spans are in clips: token i of the N + 1 lies on boundary i.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from showtell.models.grounding.paper.targets import offset_pairs, stage_targets
from showtell.models.options import GroundingShape

MATCH_FLOOR = 0.5  # a span with a lower IoU should score zero


def candidate_pairs(clips: int) -> Tensor:
    """[pairs, 2]. All spans of up to 16 clips; each doubling of the length doubles the grid's step."""
    return torch.tensor(
        [
            (start, start + length)
            for length in range(1, clips + 1)
            for step in [1 << ((length - 1) // 16).bit_length()]
            if length % step == 0
            for start in range(0, clips - length + 1, step)
        ]
    )


def span_iou(a: Tensor, b: Tensor) -> Tensor:
    shared = torch.minimum(a[..., 1], b[..., 1]) - torch.maximum(a[..., 0], b[..., 0])
    whole = torch.maximum(a[..., 1], b[..., 1]) - torch.minimum(a[..., 0], b[..., 0])
    return shared.clamp(min=0) / whole.clamp(min=1e-9)


def focal_bce(logits: Tensor, targets: Tensor) -> Tensor:
    loss = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    return loss * (logits.sigmoid() - targets) ** 2


def mlp(shape: GroundingShape, outputs: int) -> nn.Sequential:
    hidden = nn.Linear(shape.width, shape.width)
    return nn.Sequential(hidden, nn.ReLU(), nn.Dropout(shape.dropout), nn.Linear(shape.width, outputs))


def xavier(layers: nn.Module) -> nn.Module:
    for layer in layers.modules():
        if isinstance(layer, nn.Linear):
            nn.init.xavier_uniform_(layer.weight)
            nn.init.zeros_(layer.bias)
    return layers


class MultiStageHead(nn.Module):
    pairs: Tensor

    def __init__(self, shape: GroundingShape) -> None:
        super().__init__()
        self.shape, dropout = shape, nn.Dropout(shape.dropout)
        self.stages = nn.Sequential(
            dropout, xavier(nn.Linear(shape.width, 3 * shape.width)), nn.ReLU(), dropout
        )
        self.stage_heads = nn.ModuleList(mlp(shape, 1) for _ in range(3))
        self.joined = nn.Linear(3 * shape.width, shape.width)
        xavier(self.joined)
        self.output = xavier(nn.Linear(shape.width, 3))
        self.register_buffer("pairs", candidate_pairs(shape.clips), persistent=False)

    def stage_features(self, video: Tensor) -> Tensor:
        """[batch, tokens, 3, width]"""
        return self.stages(video).unflatten(-1, (3, -1))

    def shares(self, stages: Tensor) -> Tensor:
        """The first layer on [start; middle; end] is a sum of three parts, each worked out once a token.

        Gives [3, batch, tokens, width].
        """
        parts = torch.einsum("btsi,osi->sbto", stages, self.joined.weight.unflatten(1, (3, -1)))
        return parts + self.joined.bias / 3

    def judge(self, shares: Tensor, samples: Tensor, pairs: Tensor) -> tuple[Tensor, Tensor]:
        """Refined spans [..., 2] and score logits [...], for token pairs of the given samples."""
        start, end = pairs.unbind(-1)
        rows, first = shares.flatten(1, 2), samples * shares.shape[2]
        places = torch.stack([first + start, first + (start + end) // 2, first + end], -1)
        places = places + torch.arange(3, device=places.device) * rows.shape[1]
        hidden = functional.embedding_bag(places.view(-1, 3), rows.flatten(0, 1).float(), mode="sum").relu()
        hidden = functional.dropout(hidden, self.shape.dropout, self.training)
        output = self.output(hidden).float().view(*places.shape[:-1], 3)
        return pairs + output[..., :2], output[..., 2]

    def judge_candidates(self, shares: Tensor) -> tuple[Tensor, Tensor]:
        return self.judge(shares, torch.arange(shares.shape[1], device=shares.device)[:, None], self.pairs)

    def forward(self, video: Tensor) -> tuple[Tensor, Tensor]:
        return self.judge_candidates(self.shares(self.stage_features(video)))

    def stage_loss(self, stages: Tensor, targets: Tensor) -> Tensor:
        logits = [head(part)[..., 0] for head, part in zip(self.stage_heads, stages.unbind(2), strict=True)]
        return focal_bce(torch.stack(logits, 1).float(), targets).sum(-1).mean()

    def offset_loss(self, shares: Tensor, spans: Tensor, targets: Tensor, fixed_shapes: bool) -> Tensor:
        pairs, weights = offset_pairs(targets, self.shape.boundary_plateau)
        samples = torch.arange(len(spans), device=spans.device)[:, None]
        if not fixed_shapes:
            samples, slots = weights.nonzero(as_tuple=True)
            pairs, weights = pairs[samples, slots], weights[samples, slots]
        errors = (self.judge(shares, samples, pairs)[0] - spans[samples]).abs().mean(-1)
        return (errors * weights).sum() / len(spans)

    def match_loss(self, shares: Tensor, spans: Tensor) -> Tensor:
        refined, scores = self.judge_candidates(shares)
        overlap = span_iou(refined.detach(), spans[:, None])
        valid = refined[..., 0] < refined[..., 1]
        errors = focal_bce(scores, overlap * (overlap >= MATCH_FLOOR)) * valid
        return (errors.sum(1) / valid.sum(1).clamp(min=1)).mean()

    def losses(self, video: Tensor, spans: Tensor, fixed_shapes: bool = False) -> dict[str, Tensor]:
        stages = self.stage_features(video)
        shares = self.shares(stages)
        targets = stage_targets(spans, video.shape[1], self.shape.boundary_plateau)
        return {
            "stage": self.stage_loss(stages, targets),
            "offset": self.offset_loss(shares, spans, targets, fixed_shapes),
            "match": self.match_loss(shares, spans),
        }


def best_spans(spans: Tensor, scores: Tensor, nms_iou: float, count: int) -> list[list[list[float]]]:
    """Greedy NMS over a batch. For each sample, up to `count` of (start, end, score), best first."""
    scores = scores.masked_fill(spans[..., 0] >= spans[..., 1], -1)
    samples, kept = torch.arange(len(spans), device=spans.device), []
    for _ in range(count):
        score, place = scores.max(1)
        chosen = spans[samples, place]
        kept.append(torch.cat([chosen, score[:, None]], 1))
        scores = scores.masked_fill(span_iou(spans, chosen[:, None]) > nms_iou, -1)
        scores[samples, place] = -1
    return [[span for span in sample if span[2] >= 0] for sample in torch.stack(kept, 1).tolist()]
