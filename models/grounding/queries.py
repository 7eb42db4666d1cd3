"""Sentences as padded word vectors."""

from collections.abc import Sequence
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from showtell.models.devices import Compute
from showtell.models.options import Pretrained
from showtell.models.text_encoders import load_word_encoder, plain_words

REMEMBERED_SENTENCES = 100_000  # all of ActivityNet Captions; at most about 2 GB at a width of 384


def query_words(sentence: str) -> list[str]:
    return plain_words(sentence) or [sentence]


class QueryEncoder:
    def __init__(self, model: Pretrained, compute: Compute) -> None:
        # Always float32: for one short sentence, casting the weights costs more than bfloat16 saves.
        self.words, self.device = load_word_encoder(model, Compute(compute.device)), compute.device
        self.width = self.words.width
        self.vectors = lru_cache(REMEMBERED_SENTENCES)(self.encode_alone)

    def encode_alone(self, sentence: str) -> Tensor:
        """In a batch, the last digits would depend on the others, and a resumed run would drift."""
        return self.words.encode([query_words(sentence)])[0]

    def encode(self, sentences: Sequence[str]) -> tuple[Tensor, Tensor]:
        """Word vectors [batch, length, width], and the mask that is False at padding."""
        vectors = [self.vectors(sentence) for sentence in sentences]
        present = pad_sequence([torch.ones(len(row), dtype=torch.bool) for row in vectors], batch_first=True)
        return pad_sequence(vectors, batch_first=True).to(self.device), present.to(self.device)
