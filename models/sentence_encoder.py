from collections.abc import Sequence

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

from showtell.models.devices import Compute
from showtell.models.model_files import load_pretrained, opening
from showtell.models.options import Pretrained

MOST_TOKENS, SENTENCES_AT_ONCE = 128, 32


class SentenceEncoder:
    """The mean of a transformer's last states, as most sentence-transformers models are trained."""

    def __init__(self, source: Pretrained, compute: Compute) -> None:
        self.compute = compute
        self.tokenizer = load_pretrained(AutoTokenizer.from_pretrained, source)
        self.model = load_pretrained(AutoModel.from_pretrained, source, dtype=torch.float32)
        self.model.eval().to(compute.device)
        with opening():  # a model of another kind fails here
            self.width = self.encode_batch(["a"]).shape[1]

    @torch.inference_mode()
    def encode_batch(self, sentences: list[str]) -> np.ndarray:
        inputs = self.tokenizer(
            sentences, padding=True, truncation=True, max_length=MOST_TOKENS, return_tensors="pt"
        ).to(self.compute.device)
        with self.compute.autocast():
            states = self.model(**inputs).last_hidden_state.float()
        sums = (states * inputs["attention_mask"][..., None]).sum(1)
        return torch.nn.functional.normalize(sums).cpu().numpy()

    def encode(self, sentences: Sequence[str]) -> np.ndarray:
        """float32 [sentences, width], at unit length."""
        vectors = np.empty((len(sentences), self.width), np.float32)
        order = np.argsort([len(sentence) for sentence in sentences], kind="stable")  # to pad less
        for first in range(0, len(order), SENTENCES_AT_ONCE):
            batch = order[first : first + SENTENCES_AT_ONCE]
            vectors[batch] = self.encode_batch([sentences[number] for number in batch])
        return vectors
