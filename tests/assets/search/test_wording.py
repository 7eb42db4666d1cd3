import numpy as np
import pyarrow as pa
import pytest

from showtell.assets.search.narration_index import COLUMNS
from showtell.assets.search.wording import SHARE, Wording
from showtell.assets.settings.search import Search
from showtell.models.devices import Compute
from showtell.models.options import Pretrained
from showtell.models.sentence_encoder import SentenceEncoder


def column(*chunks):
    return pa.chunked_array(chunks, COLUMNS["tokens"])


def test_each_word_of_the_query_counts_once_by_its_best_match():
    likeness = np.random.default_rng(0).random((3, 9), np.float32)
    sentences = [[1, 2], [8], [3, 3, 3], [0, 7, 4], [5]]
    expected = [likeness[:, tokens].max(1).sum() for tokens in sentences]
    assert Wording(likeness).match(column(sentences[:2], sentences[2:])) == pytest.approx(expected)
    assert Wording(likeness).match(column(sentences)[2:4]) == pytest.approx(expected[2:4])


def test_the_words_reorder_an_indexs_best_rows():
    rows = {"video": ["vague", "exact"], "start_s": [0, 0], "end_s": [1, 1], "score": [0.6, 0.5]}
    hits = Wording(np.array([[0, 1]], np.float32)).rescored(pa.table(rows | {"tokens": column([[0], [1]])}))
    assert hits["video"].to_pylist() == ["exact", "vague"]
    assert hits["score"].to_pylist() == pytest.approx([0.5 * (1 - SHARE) + SHARE, 0.6 * (1 - SHARE)])


def test_a_like_word_counts_for_less_than_the_same_word_and_more_than_another():
    encoder = SentenceEncoder(Pretrained(name=Search().sentence_model), Compute())
    invisible = "\u200b"  # which has no tokens
    tokens = column(encoder.tokens(["Now chop the onion.", "chopped the onions", invisible, "open the door"]))
    same, like, nothing, other = Wording(encoder.likeness("chop the onion")).match(tokens)
    assert same == pytest.approx(1, abs=1e-4) and same > like > other + 0.3 and other > nothing
    assert np.isfinite(Wording(encoder.likeness(invisible)).match(tokens)).all()
