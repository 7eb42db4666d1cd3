"""Sentences as padded word vectors."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from showtell.models.devices import Compute
from showtell.models.options import Pretrained
from showtell.models.text_encoders import load_word_encoder, plain_words

REMEMBERED_SENTENCES = 50_000


def query_words(sentence: str) -> list[str]:
    return plain_words(sentence) or [sentence]


class QueryEncoder:
    def __init__(self, model: Pretrained, compute: Compute) -> None:
        self.words, self.device = load_word_encoder(model, compute), compute.device
        self.width = self.words.width
        self.remembered: dict[str, Tensor] = {}

    def encode(self, sentences: Sequence[str]) -> tuple[Tensor, Tensor]:
        """Word vectors [batch, length, width], and the mask that is False at padding."""
        if len(self.remembered) > REMEMBERED_SENTENCES:
            self.remembered.clear()
        if new := sorted(set(sentences) - self.remembered.keys()):
            self.remembered.update(zip(new, self.words.encode([query_words(s) for s in new]), strict=True))
        vectors = [self.remembered[sentence] for sentence in sentences]
        present = pad_sequence([torch.ones(len(row), dtype=torch.bool) for row in vectors], batch_first=True)
        return pad_sequence(vectors, batch_first=True).to(self.device), present.to(self.device)
