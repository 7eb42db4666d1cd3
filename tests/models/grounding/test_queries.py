import torch

from showtell.assets.settings.grounding import SMALL_TEXT_MODEL
from showtell.models.devices import Compute
from showtell.models.grounding.queries import QueryEncoder
from showtell.models.options import Pretrained


def test_a_sentences_vectors_are_exactly_the_same_in_any_company():
    encoder = QueryEncoder(Pretrained(name=SMALL_TEXT_MODEL), Compute())
    alone, _ = encoder.encode(["Peel the onion."])
    encoder.vectors.cache_clear()
    with Compute("cpu", "bfloat16").autocast():
        words, present = encoder.encode(["stir " * 40, "Peel the onion.", "?"])
    assert torch.equal(words[1, :3], alone[0])
    assert present.sum(1).tolist() == [40, 3, 1]
