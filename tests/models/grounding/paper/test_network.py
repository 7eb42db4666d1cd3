import math

import pytest
import torch
from torch.nn import functional

from showtell.assets.settings.file import validate
from showtell.models.grounding.paper.attention import DecoupledStream
from showtell.models.grounding.paper.network import GroundingNetwork, choose_masked, position_codes
from showtell.models.grounding.paper.proposals import best_spans
from showtell.models.grounding.paper.published import MILLION_PARAMETERS, PUBLISHED, TITLES
from showtell.models.grounding.paper.variants import PARTS


@pytest.mark.parametrize(
    ("preset", "model", "in_release", "unused_there"),
    [
        ("tacos", "paper", 22_486_003, 1026),
        ("activitynet", "paper", 25_371_633, 1026),
        ("tacos", "msat", 36_148_720, 2_097_664),
        ("activitynet", "msat", 37_193_198, 256_512),
    ],
)
def test_sizes_under_the_presets_match_table_5(preset, model, in_release, unused_there):
    features, classes, candidates = {"tacos": (4096, 1514, 2548), "activitynet": (500, 10_728, 428)}[preset]
    shape = validate({"preset": preset, "grounding.model": model}).grounding.network
    with torch.device("meta"):
        network = GroundingNetwork(model, shape, features, 300, classes)
    assert sum(p.numel() for p in network.parameters() if p.requires_grad) == in_release - unused_there
    assert round(in_release / 1e6) == MILLION_PARAMETERS[preset][model]
    assert len(network.head.pairs) == candidates


def test_a_variant_has_the_parts_in_its_title_and_trains_them_all(variant, small, examples):
    assert all(list(table) == list(TITLES) == list(PARTS) for table in PUBLISHED.values())
    network = small(variant)
    layers = {
        "VTC": "contrast",
        "ACB": "co_attention",
        "CAB": "connected",
        "De-VLTrans": "stream",
        "MSA": "head",
    }
    built = {part for part, name in layers.items() if name in " ".join(network.state_dict())}
    assert built == set(TITLES[variant].split("+"))
    sum(network.losses(*examples(3, 7)).values()).backward()
    assert [name for name, p in network.named_parameters() if p.requires_grad and p.grad is None] == []


def test_decoupled_attention_is_one_softmax_over_both_modalities(small):
    layer, x, y = DecoupledStream(small(heads=2).shape), torch.randn(3, 32), torch.randn(5, 32)
    q, (k, v) = layer.own.query(x), layer.own.key_value(x).chunk(2, 1)
    other_q, (other_k, other_v) = layer.other_query(x), layer.other_key_value(y).chunk(2, 1)
    heads = []
    for h in (slice(0, 16), slice(16, 32)):
        logits = torch.cat([q[:, h] @ k[:, h].T, other_q[:, h] @ other_k[:, h].T], 1) / math.sqrt(16)
        heads.append(logits.softmax(1) @ torch.cat([v[:, h], other_v[:, h]]))
    mixed = layer.own.norm(x + layer.own.output(torch.cat(heads, 1)))
    expected = layer.norm(mixed + layer.feed_forward[2](functional.gelu(layer.feed_forward[0](mixed))))
    torch.testing.assert_close(layer(x[None], y[None], torch.ones(1, 8, dtype=torch.bool))[0], expected)


def test_positions_are_shares_of_the_period():
    angle = 2 * math.pi * (150 / 194) / 10000 ** (6 / 512)
    codes = position_codes(151, 194, 512, torch.device("cpu"))
    assert codes[150, 6:8].tolist() == pytest.approx([math.sin(angle), math.cos(angle)], abs=1e-5)


def test_padding_and_neighbours_change_no_prediction(variant, small, examples):
    network, lengths = small(variant, blocks=2).eval(), (1, 90, 7)
    video, words, present, *_ = examples(*lengths)
    together = network(video, words.masked_fill(~present[..., None], 1e3), present, 5)
    for row, length in enumerate(lengths):
        [alone] = network(video[[row]], words[[row], :length], present[[row], :length], 5)
        torch.testing.assert_close(torch.tensor(together[row]), torch.tensor(alone))
    assert together[0] != network(video[:1], words, present, 5)[1]  # whereas the query does


@pytest.mark.parametrize(("video_width", "length"), [(1, 1), (32, 300), (512, 2)])
def test_any_width_any_query_and_a_moment_shorter_than_a_clip_train(
    variant, small, examples, video_width, length
):
    network, spans = small(variant, video_width), torch.tensor([[3.4, 3.41], [15.999, 16]])
    losses = network.losses(*examples(length, 1, video_width=video_width)._replace(spans=spans))
    sum(losses.values()).backward()
    assert all(loss.isfinite() for loss in losses.values()) and losses["offset"] > 0
    assert all(p.grad.isfinite().all() for p in network.parameters() if p.requires_grad)


def test_masking_hides_some_words_but_never_all():
    lengths = torch.tensor([1, 2, 60] * 200)
    present = torch.arange(60) < lengths[:, None]
    masked = choose_masked(present)
    counts = masked.sum(1)
    assert not (masked & ~present).any() and (counts < lengths).all() and (counts[lengths > 1] > 0).all()
    assert counts[2::3].float().mean() / 60 == pytest.approx(0.15, abs=0.01)


def test_feature_noise_is_for_training_alone(small, examples):
    network, (video, words, *_) = small(feature_noise=1), examples(3)
    assert not torch.equal(network.embed(video, words)[0], network.embed(video, words)[0])
    assert torch.equal(network.eval().embed(video, words)[0], network.embed(video, words)[0])


def test_nms_drops_overlapping_and_reversed_spans():
    spans = torch.tensor([[[0, 4], [0, 3], [6, 8], [9, 5.0]]])
    scores = torch.tensor([[0.5, 0.75, 0.25, 1]])
    assert best_spans(spans, scores, 0.37, 5) == [[[0, 3, 0.75], [6, 8, 0.25]]]
    assert len(best_spans(spans, scores, 0.75, 5)[0]) == 3  # an IoU at the threshold is not above it
