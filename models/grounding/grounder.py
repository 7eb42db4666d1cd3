"""The network together with its word encoder: sentences and timelines in, moments out."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from showtell.models.checkpoints import Card, Locate, unpack
from showtell.models.devices import Compute
from showtell.models.grounding.metrics import RANKS
from showtell.models.grounding.network import GroundingNetwork
from showtell.models.grounding.timeline import Timeline
from showtell.models.options import GroundingShape, Pretrained
from showtell.models.text_encoders import load_word_encoder, plain_words

REMEMBERED_SENTENCES = 50_000
QUERIES_AT_ONCE = 32


def query_words(sentence: str) -> list[str]:
    return plain_words(sentence) or [sentence]


class Grounder:
    def __init__(self, card: Card, compute: Compute) -> None:
        """The card gives `shape`, `text_model`, `video_width` and `word_classes`."""
        self.card, self.compute = card, compute
        self.encoder = load_word_encoder(Pretrained(**card["text_model"]), compute)
        self.shape = GroundingShape(**card["shape"])
        network = GroundingNetwork(self.shape, card["video_width"], self.encoder.width, card["word_classes"])
        self.network = network.to(compute.device).eval()
        self.remembered: dict[str, Tensor] = {}

    @classmethod
    def load(cls, checkpoint: bytes, compute: Compute, locate: Locate = lambda model: model) -> Self:
        weights, card = unpack(checkpoint)
        card["text_model"] = locate(Pretrained(**card["text_model"])).model_dump()
        grounder = cls(card, compute)
        grounder.network.load_state_dict(weights)
        return grounder

    def encode(self, sentences: Sequence[str]) -> tuple[Tensor, Tensor]:
        """Word vectors [batch, length, width], and the mask that is False at padding."""
        if len(self.remembered) > REMEMBERED_SENTENCES:
            self.remembered.clear()
        if new := sorted(set(sentences) - self.remembered.keys()):
            self.remembered.update(zip(new, self.encoder.encode([query_words(s) for s in new]), strict=True))
        vectors = [self.remembered[sentence] for sentence in sentences]
        present = pad_sequence([torch.ones(len(row), dtype=torch.bool) for row in vectors], batch_first=True)
        return pad_sequence(vectors, batch_first=True).to(self.compute.device), present.to(
            self.compute.device
        )

    @torch.no_grad()
    def ground(self, timeline: Timeline, sentences: Sequence[str]) -> list[list[list[float]]]:
        """For each sentence, its best (start_s, end_s, score) in this video, best first."""
        tokens = torch.from_numpy(timeline.tokens(self.shape.clips, 0, timeline.duration_s))
        tokens, found = tokens.to(self.compute.device), []
        for first in range(0, len(sentences), QUERIES_AT_ONCE):
            words, present = self.encode(sentences[first : first + QUERIES_AT_ONCE])
            with self.compute.autocast():
                found += self.network(tokens.expand(len(words), -1, -1), words, present, max(RANKS))
        to_seconds = np.array([timeline.duration_s, timeline.duration_s, 1])
        return [(np.reshape(spans, (-1, 3)) * to_seconds).tolist() for spans in found]
