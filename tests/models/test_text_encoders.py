import pytest
import torch

from showtell.models.devices import Compute
from showtell.models.options import Pretrained
from showtell.models.text_encoders import load_word_encoder, plain_words


@pytest.mark.parametrize("name", ["sentence-transformers/all-MiniLM-L6-v2", "distilbert/distilgpt2"])
def test_words_line_up_with_the_tokenizers_own_offsets_whatever_their_neighbours(name):
    encoder, words = load_word_encoder(Pretrained(name=name), Compute()), ["julienne", "the", "zucchini"]
    tokens = encoder.tokenizer(" " + " ".join(words), return_tensors="pt")
    states = encoder.model(**tokens).last_hidden_state[0]
    expected = [states[[i for i, w in enumerate(tokens.word_ids()) if w == n]].mean(0) for n in range(3)]
    [ours, _] = encoder.encode([words, ["stir"] * 2000])
    torch.testing.assert_close(ours, torch.stack(expected), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("header", ["", "3 2\n"])
def test_word_vector_files_give_zeros_for_unknown_words(tmp_path, header):
    (tmp_path / "glove.txt").write_text(header + "the 1 2\n. . . 3 4\npan -5 6e-1\n")
    encoder = load_word_encoder(Pretrained(name=str(tmp_path / "glove.txt")), Compute())
    [vectors] = encoder.encode([plain_words("The wok, PAN!")])
    torch.testing.assert_close(vectors, torch.tensor([[1, 2], [0, 0], [-5, 0.6]]))
