"""All that training changes, in one module, so that its state is enough to resume a run."""

import copy

import torch
from torch import Tensor, nn

from showtell.models.grounding.contrast import Side, VideoTextContrast
from showtell.models.grounding.pyramid.crops import Batch
from showtell.models.grounding.pyramid.losses import assign, coverage, diou_loss, focal_loss, match_loss
from showtell.models.grounding.pyramid.network import PyramidNetwork


class Learner(nn.Module):
    """Trains a copy of the network, and keeps the network itself at a moving average of that copy."""

    updates: Tensor

    def __init__(self, network: PyramidNetwork) -> None:
        super().__init__()
        self.options = options = network.options
        self.live = copy.deepcopy(network)
        self.average = network.requires_grad_(False)
        self.register_buffer("updates", torch.tensor(0))
        if options.vtc_weight:
            self.contrast = VideoTextContrast(Side(options.width), Side(options.width), options.queue_size)

    @torch.no_grad()
    def update_average(self) -> None:
        self.updates += 1
        # A short memory at first, or the random first weights would linger through a short run.
        decay = (self.updates / (self.updates + 9)).clamp(max=self.options.average_decay)
        for average, live in zip(self.average.parameters(), self.live.parameters(), strict=True):
            average.lerp_(live, 1 - decay)

    def losses(self, batch: Batch, words: Tensor, present: Tensor) -> dict[str, Tensor]:
        """`words` and their mask are those of the batch's queries."""
        pyramid = self.live.encode_video(batch.rows, batch.present).take(batch.crops)
        words = self.live.encode_words(words, present)
        logits, spans, matches = self.live(pyramid, words, present)

        positive, truths = assign(pyramid.centres, pyramid.strides, batch.spans)
        positive &= pyramid.present
        positives = positive.sum().clamp(min=1)
        covered, real_rows = coverage(batch.spans, matches.shape[1]), batch.present[batch.crops]
        terms = {
            "focal": focal_loss(logits, positive)[pyramid.present].sum() / positives,
            "diou": diou_loss(spans[positive], truths[positive]).sum() / positives,
            "match": match_loss(matches[real_rows], covered[real_rows]),
        }
        if self.options.vtc_weight:
            inside, finest = covered > 0, pyramid.points[:, : covered.shape[1]]
            shown = inside.any(1)
            vtc = self.contrast(*(part[shown] for part in (finest, inside, words, present, batch.queries)))
            terms["vtc"] = self.options.vtc_weight * vtc
        return terms
