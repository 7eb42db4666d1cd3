"""The network together with its word encoder: sentences and timelines in, moments out."""

from collections.abc import Sequence

import numpy as np
import torch

from showtell.models.checkpoints import Card
from showtell.models.devices import Compute
from showtell.models.grounding.grounder import GUESSES
from showtell.models.grounding.paper.network import GroundingNetwork
from showtell.models.grounding.queries import QueryEncoder
from showtell.models.grounding.timeline import Timeline
from showtell.models.options import GroundingShape, Pretrained

QUERIES_AT_ONCE = 32


class PaperGrounder:
    def __init__(self, card: Card, compute: Compute) -> None:
        """The card gives `shape`, `text_model`, `video_width` and `word_classes`."""
        self.card, self.compute = card, compute
        self.encoder = QueryEncoder(Pretrained(**card["text_model"]), compute)
        # The first checkpoints name neither. Their period was the video's tokens and 65 words.
        variant, period = card.get("model", "paper"), card["shape"]["clips"] + 66
        self.shape = GroundingShape(**{"position_period": period} | card["shape"])
        network = GroundingNetwork(
            variant, self.shape, card["video_width"], self.encoder.width, card["word_classes"]
        )
        self.network = network.to(compute.device).eval()

    @torch.no_grad()
    def ground(self, timeline: Timeline, sentences: Sequence[str]) -> list[list[list[float]]]:
        """For each sentence, its best (start_s, end_s, score) in this video, best first."""
        tokens = torch.from_numpy(timeline.tokens(self.shape.clips, 0, timeline.duration_s))
        tokens, found = tokens.to(self.compute.device), []
        for first in range(0, len(sentences), QUERIES_AT_ONCE):
            words, present = self.encoder.encode(sentences[first : first + QUERIES_AT_ONCE])
            with self.compute.autocast():
                found += self.network(tokens[None], words, present, GUESSES)
        to_seconds = np.array([timeline.duration_s, timeline.duration_s, 1])
        return [(np.reshape(spans, (-1, 3)) * to_seconds).tolist() for spans in found]
