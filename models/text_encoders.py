"""Frozen encoders that give one vector for each word of a sentence."""

import re
from codecs import BOM_UTF8
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModel, AutoTokenizer

from showtell.models.devices import Compute
from showtell.models.model_files import load_pretrained, opening
from showtell.models.options import Pretrained

USUAL_POSITIONS = 512  # for a model that names no limit, as T5 and XLNet do not


class WordEncoder(Protocol):
    width: int

    def encode(self, sentences: Sequence[Sequence[str]]) -> list[Tensor]:
        """For each sentence, float32 [words, width] on the CPU."""


def plain_words(sentence: str) -> list[str]:
    """Lower case, without punctuation."""
    return re.findall(r"\w+(?:'\w+)*", sentence.lower().replace("’", "'"))


class TransformerWords:
    """A word's vector is the mean of its tokens' last states: the encoder's, if there is also a decoder."""

    def __init__(self, source: Pretrained, compute: Compute) -> None:
        self.compute = compute
        self.tokenizer = load_pretrained(AutoTokenizer.from_pretrained, source)
        model = load_pretrained(AutoModel.from_pretrained, source, dtype=torch.float32)
        limit = getattr(model.config, "max_position_embeddings", None) or 0
        self.positions = (limit if limit > 0 else USUAL_POSITIONS) - 2  # RoBERTa keeps two for itself
        # Not by the config: that of a T5 saved without its decoder denies having one.
        has_both = hasattr(model, "encoder") and hasattr(model, "decoder")
        self.model = (model.get_encoder() if has_both or model.config.is_encoder_decoder else model).eval()
        self.model.to(compute.device)
        self.lead, framed = self.tokenizer.encode("a", add_special_tokens=False), self.tokenizer.encode("a")
        if not self.lead:
            raise ValueError("its tokenizer has no vocabulary")
        place = framed.index(self.lead[0])
        self.opening, self.closing = framed[:place], framed[place + len(self.lead) :]
        with opening():  # a model of another kind fails here
            self.width = self.encode([["a"]])[0].shape[1]  # OPT's is not its config's hidden size

    def tokens(self, word: str) -> list[int]:
        """Word by word, since CTRL's tokenizer gives no offsets.

        After another word, since tokenizers differ in how they mark a space, and in what they add to a start.
        """
        return self.tokenizer.encode(f"a {word}".rstrip(), add_special_tokens=False)[len(self.lead) :]

    @torch.no_grad()
    def encode(self, sentences: Sequence[Sequence[str]]) -> list[Tensor]:
        room = self.positions - len(self.opening) - len(self.closing)
        words = [[self.tokens(word) for word in sentence] for sentence in sentences]
        bodies = [[token for word in sentence for token in word][:room] for sentence in words]
        rows = [torch.tensor([*self.opening, *(body or self.lead), *self.closing]) for body in bodies]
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
    """GloVe's text format: a word and its numbers on each line. Unknown words get zeros.

    A corpus uses few of the 400,000 words, so only their places in the file are kept, and a word's
    numbers are read when it is first asked for.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.places: dict[bytes, int] = {}
        self.vectors: dict[str, np.ndarray] = {}
        # As bytes, since some words are characters that count as spaces or line ends in text.
        with path.open("rb", buffering=1 << 20) as lines:
            place = lines.seek(len(BOM_UTF8) if lines.read(len(BOM_UTF8)) == BOM_UTF8 else 0)
            first = lines.readline()
            if first.startswith((b"PK\x03\x04", b"\x1f\x8b")):
                raise ValueError(f"{path} is an archive: unpack it, and name the text file inside")
            fields = first.split()
            if len(fields) == 2 and all(map(bytes.isdigit, fields)):  # word2vec's header: words, width
                self.width, place = int(fields[1]), place + len(first)
            else:
                self.width = len(fields) - 1
            if self.width < 1:
                raise ValueError(f"{path} does not begin with a word and its numbers")
            lines.seek(place)
            for line in lines:
                if row := line.rstrip():
                    self.places[self.word_of(row)] = place
                place += len(line)
        self.read(next(iter(self.places.values()), 0))  # so that a file of another kind fails now

    def word_of(self, row: bytes) -> bytes:
        spaces = row.count(b" ")
        if spaces < self.width:  # as when a download broke off
            raise self.fault(row)
        # Some words hold spaces, as ". . ." does in glove.840B.
        return row[: row.find(b" ")] if spaces == self.width else row.rsplit(b" ", self.width)[0]

    def fault(self, row: bytes) -> ValueError:
        shown = row[:30].decode(errors="replace")
        return ValueError(
            f"{self.path}: the line that begins {shown!r} is not a word and {self.width} numbers"
        )

    def read(self, place: int) -> np.ndarray:
        with self.path.open("rb") as lines:
            lines.seek(place)
            row = lines.readline().rstrip()
        with suppress(ValueError):
            vector = np.array(row.rsplit(b" ", self.width)[1:], np.float32)
            if len(vector) == self.width and np.isfinite(vector).all():
                return vector
        raise self.fault(row)

    def vector(self, word: str) -> np.ndarray:
        if word not in self.vectors:
            place = self.places.get(word.encode(errors="replace"))
            if place is not None:
                self.vectors[word] = self.read(place)
            elif len(parts := word.split()) > 1:  # "stir-fry" arrives as "stir fry"
                self.vectors[word] = np.mean([self.vector(part) for part in parts], axis=0)
            else:
                self.vectors[word] = np.zeros(self.width, np.float32)
        return self.vectors[word]

    def encode(self, sentences: Sequence[Sequence[str]]) -> list[Tensor]:
        return [
            torch.from_numpy(np.stack([self.vector(word) for word in sentence])) for sentence in sentences
        ]


def load_word_encoder(source: Pretrained, compute: Compute) -> WordEncoder:
    path = Path(source.name)
    return StaticWords(path) if path.is_file() else TransformerWords(source, compute)
