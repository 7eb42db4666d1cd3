import pytest
import torch
from torch.nn.utils.rnn import pad_sequence
from torch.utils.flop_counter import FlopCounterMode

from showtell.models.grounding.pyramid.layers import LocalAttention
from showtell.models.grounding.pyramid.network import PyramidNetwork
from showtell.models.grounding.pyramid.options import PyramidOptions


@pytest.fixture
def network():
    torch.manual_seed(0)
    return PyramidNetwork(PyramidOptions(levels=4, width=12, heads=3), 7, 5).eval()


def padded(sequences):
    """With rubbish for padding, so that any leak shows."""
    present = pad_sequence([torch.ones(len(rows), dtype=torch.bool) for rows in sequences], batch_first=True)
    return pad_sequence(sequences, batch_first=True, padding_value=9), present


def answer(network, videos, queries):
    pyramid, (words, present) = network.encode_video(*padded(videos)), padded(queries)
    logits, spans, matches = network(pyramid, network.encode_words(words, present), present)
    return [
        (logits[i, real], spans[i, real], matches[i, : len(videos[i])])
        for i, real in enumerate(pyramid.present)
    ]


@pytest.mark.parametrize(("length", "reach"), [(1, 4), (16, 1), (37, 4), (37, 20)])
def test_local_attention_is_full_attention_within_a_band(length, reach):
    layer, rows = LocalAttention(6, 2, reach), torch.randn(1, length, 6)
    torch.nn.init.normal_(layer.offset_bias)
    offsets = torch.arange(length) - torch.arange(length)[:, None]
    bias = layer.offset_bias[:, offsets.clamp(-reach, reach) + reach]
    parts = layer.inputs(layer.norm(rows)).view(length, 3, 2, 3).permute(1, 2, 0, 3)
    mixed = torch.nn.functional.scaled_dot_product_attention(
        *parts, bias.masked_fill(offsets.abs() > reach, -torch.inf)
    )
    expected = rows + layer.output(mixed.transpose(0, 1).flatten(1))
    torch.testing.assert_close(layer(rows, torch.ones(1, length, dtype=torch.bool)), expected)


def test_padding_and_batch_neighbours_change_no_prediction(network):
    videos = [torch.randn(rows, 7) for rows in (1, 2, 13, 32, 75)]
    queries = [torch.randn(words, 5) for words in (3, 700, 1, 17, 2)]
    for video, query, together in zip(videos, queries, answer(network, videos, queries), strict=True):
        torch.testing.assert_close(together, answer(network, [video], [query])[0])


def test_the_work_grows_in_line_with_the_length(network):
    def operations(rows):
        with FlopCounterMode(display=False) as counter:
            answer(network, [torch.randn(rows, 7)], [torch.randn(4, 5)])
        return counter.get_total_flops()

    assert operations(2048) / operations(256) == pytest.approx(8, rel=0.05)
