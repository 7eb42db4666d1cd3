"""Frozen encoders that give one vector for each word of a sentence."""

import re
from collections.abc import Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModel, AutoTokenizer

from showtell.models.devices import Compute
from showtell.models.options import Pretrained


class WordEncoder(Protocol):
    width: int

    def encode(self, sentences: Sequence[Sequence[str]]) -> list[Tensor]:
        """For each sentence, float32 [words, width] on the CPU."""


def plain_words(sentence: str) -> list[str]:
    """Lower case, without punctuation."""
    return re.findall(r"\w+(?:'\w+)*", sentence.lower().replace("’", "'"))


class TransformerWords:
    """A word's vector is the mean of its tokens' last states."""

    def __init__(self, source: Pretrained, compute: Compute) -> None:
        self.compute = compute
        self.tokenizer = AutoTokenizer.from_pretrained(source.name, revision=source.revision)
        model = AutoModel.from_pretrained(source.name, revision=source.revision, dtype=torch.float32)
        self.width = model.config.hidden_size
        # RoBERTa keeps two positions for itself.
        self.positions = getattr(model.config, "max_position_embeddings", 512) - 2
        self.model = (model.get_encoder() if model.config.is_encoder_decoder else model).eval()
        self.model.to(compute.device)
        bare, framed = self.tokens("a"), self.tokenizer.encode(" a")
        place = framed.index(bare[0])
        self.opening, self.closing = framed[:place], framed[place + len(bare) :]

    def tokens(self, word: str) -> list[int]:
        # Word by word, since not every tokenizer gives offsets. The space marks a word's start for BPE.
        return self.tokenizer.encode(f" {word}", add_special_tokens=False)

    @torch.no_grad()
    def encode(self, sentences: Sequence[Sequence[str]]) -> list[Tensor]:
        room = self.positions - len(self.opening) - len(self.closing)
        words = [[self.tokens(word) for word in sentence] for sentence in sentences]
        bodies = [[token for word in sentence for token in word][:room] for sentence in words]
        rows = [torch.tensor([*self.opening, *body, *self.closing]) for body in bodies]
        ids = pad_sequence(rows, batch_first=True).to(self.compute.device)
        mask = pad_sequence([torch.ones_like(row) for row in rows], batch_first=True).to(ids.device)
        with self.compute.autocast():
            states = self.model(input_ids=ids, attention_mask=mask).last_hidden_state.float().cpu()

        vectors = []
        for sentence, body, state in zip(words, bodies, states, strict=True):
            state = state[len(self.opening) :][: len(body)]
            spans = [state[a:b] for a, b in pairwise(accumulate(map(len, sentence), initial=0))]
            # A word with no tokens, or past the model's last position, gets zeros.
            vectors.append(torch.stack([span.sum(0) / max(1, len(span)) for span in spans]))
        return vectors


class StaticWords:
    """GloVe's text format: a word and its numbers on each line. Unknown words get zeros."""

    def __init__(self, path: Path) -> None:
        with path.open(encoding="utf-8") as lines:
            first = next(lines, "").split()
            if len(first) == 2 and all(map(str.isdigit, first)):  # word2vec's header: words, width
                self.width = int(first[1])
            else:
                self.width = len(first) - 1
                lines.seek(0)
            if self.width < 1:
                raise ValueError(f"{path} does not begin with a word and its numbers")
            # From the right, since some words hold spaces.
            rows = (line.rstrip().rsplit(" ", self.width) for line in lines if line.strip())
            self.vectors = {word: np.array(numbers, np.float32) for word, *numbers in rows}

    def encode(self, sentences: Sequence[Sequence[str]]) -> list[Tensor]:
        unknown = np.zeros(self.width, np.float32)
        return [
            torch.from_numpy(np.stack([self.vectors.get(word, unknown) for word in sentence]))
            for sentence in sentences
        ]


def load_word_encoder(source: Pretrained, compute: Compute) -> WordEncoder:
    path = Path(source.name)
    return StaticWords(path) if path.is_file() else TransformerWords(source, compute)
