"""The network together with its word encoder: sentences and timelines in, moments out."""

from collections.abc import Sequence

import numpy as np
import torch

from showtell.models.checkpoints import Card
from showtell.models.devices import Compute
from showtell.models.grounding.grounder import GUESSES
from showtell.models.grounding.pyramid.network import Pyramid, PyramidNetwork
from showtell.models.grounding.pyramid.options import PyramidOptions
from showtell.models.grounding.pyramid.ranking import soft_nms, span_means
from showtell.models.grounding.queries import QueryEncoder
from showtell.models.grounding.timeline import Timeline
from showtell.models.options import Pretrained

CANDIDATES = 1000  # the best points, among which soft-NMS chooses


class PyramidGrounder:
    def __init__(self, card: Card, compute: Compute) -> None:
        """The card gives `options`, with the step and the levels settled, `text_model` and `video_width`."""
        # Always float32: its matrices are small, and it has not been tried where bfloat16 is native.
        self.card, self.compute = card, Compute(compute.device, "float32")
        self.encoder = QueryEncoder(Pretrained(**card["text_model"]), compute)
        self.options = PyramidOptions(**card["options"])
        network = PyramidNetwork(self.options, card["video_width"], self.encoder.width)
        self.network = network.to(compute.device).eval()

    @torch.no_grad()
    def ground(self, timeline: Timeline, sentences: Sequence[str]) -> list[list[list[float]]]:
        """For each sentence, its best (start_s, end_s, score) in this video, best first."""
        cuts_s = timeline.even_cuts(self.options.step_s)
        rows = torch.from_numpy(timeline.means(cuts_s))[None].to(self.compute.device)
        pyramid = self.network.encode_video(rows, torch.ones_like(rows[..., 0], dtype=torch.bool))
        # One at a time, so that memory does not grow with their number.
        return [self.answer(pyramid, sentence, timeline.duration_s) for sentence in sentences]

    def answer(self, pyramid: Pyramid, sentence: str, duration_s: float) -> list[list[float]]:
        words, present = self.encoder.encode([sentence])
        answers = self.network(pyramid, self.network.encode_words(words, present), present)
        logits, spans, matches = (part[0].cpu().double().numpy() for part in answers)
        spans = spans.clip(0, len(matches))
        real = pyramid.present[0].cpu().numpy() & (spans[:, 1] - spans[:, 0] > 1e-3)
        logits, spans = logits[real], spans[real]
        logits += self.options.match_weight * span_means(matches, spans)
        best = np.argsort(-logits, kind="stable")[:CANDIDATES]
        scores = np.exp(-np.logaddexp(0, -logits[best]))  # the sigmoid
        spans_s = spans[best] / len(matches) * duration_s
        return soft_nms(spans_s, scores, self.options.nms_sigma, GUESSES)
