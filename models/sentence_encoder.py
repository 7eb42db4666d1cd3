from collections.abc import Sequence
from functools import cached_property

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
            vectors[batch] = self.encode_batch([sentences[number] for number in batch.tolist()])
        return vectors

    def tokens(self, sentences: list[str]) -> list[list[int]]:
        """At least one for each sentence."""
        found = self.tokenizer(sentences, add_special_tokens=False, truncation=True, max_length=MOST_TOKENS)
        return [tokens or [self.tokenizer.pad_token_id] for tokens in found["input_ids"]]

    @cached_property
    def vocabulary(self) -> tuple[np.ndarray, np.ndarray]:
        """Each token's input embedding, centred and at unit length; and the length that it had."""
        table = self.model.get_input_embeddings().weight.detach().cpu()
        return torch.nn.functional.normalize(table - table.mean(0)).numpy(), table.norm(dim=1).numpy()

    def likeness(self, text: str) -> np.ndarray:
        """[the text's tokens, vocabulary]: cosines from 0, times weights that sum to 1.

        Tokens weigh by their squared length, which in MiniLM is less for words such as "the".
        """
        (directions, lengths), [tokens] = self.vocabulary, self.tokens([text])
        weights = lengths[tokens] ** 2 + 1e-9  # a padding token's may be 0
        return (directions[tokens] @ directions.T).clip(0) * (weights / weights.sum())[:, None]
