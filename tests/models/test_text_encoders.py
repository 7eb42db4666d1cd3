import pytest
import torch

from showtell.assets.word_embeddings.embed import vectors_of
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


def test_a_hyphenated_word_is_the_mean_of_its_parts(tmp_path):
    match = {"sentence": ["Now,", "—", "stir-fry", "it"], "first": 2, "last": 2}
    assert vectors_of([match], words_from(tmp_path, b"stir 1 2\nfry 3 6\nit 9 9\n")).tolist() == [[2, 4]]


def words_from(tmp_path, content):
    (tmp_path / "glove.txt").write_bytes(content)
    return load_word_encoder(Pretrained(name=str(tmp_path / "glove.txt")), Compute())


def test_odd_words_line_ends_and_a_byte_order_mark_are_read(tmp_path):
    words = ["\x85", '"', "nan", "at name@domain.com", "\xa0", "3", "crème"]
    text = "\ufeff" + "".join(f"{word} {n} 1e-05 \r\n" for n, word in enumerate(words)) + "\r\n"
    [vectors] = words_from(tmp_path, text.encode() + b"\xff 0 0\nat 7 1e-05").encode([[*words, "at"]])
    torch.testing.assert_close(vectors, torch.tensor([[n, 1e-5] for n in range(8)]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "does not begin with a word"),
        (b"PK\x03\x04 1 2", "unpack it"),
        (b"the 1 2\npan 3", "'pan 3' is not a word and 2 numbers"),
        (b"Some other text\n", "not a word and 2 numbers"),
        (b"the nan 2\n", "not a word and 2 numbers"),
    ],
)
def test_a_bad_word_vector_file_fails_as_it_is_loaded(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        words_from(tmp_path, content)
