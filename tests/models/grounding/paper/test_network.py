import math

import pytest
import torch

from showtell.models.grounding.contrast import contrast_loss
from showtell.models.grounding.paper.network import GroundingNetwork, choose_masked
from showtell.models.grounding.paper.proposals import best_spans, candidate_pairs, focal_bce, stage_targets
from showtell.models.options import GroundingShape

SMALL = GroundingShape(clips=16, width=32, blocks=1, queue_size=8, dropout=0)


@pytest.mark.parametrize(
    ("clips", "features", "classes", "parameters", "candidates"),
    [(128, 4096, 1514, 22_486_003, 2548), (32, 500, 10_728, 25_371_633, 428)],
)
def test_sizes_match_the_authors_release(clips, features, classes, parameters, candidates):
    with torch.device("meta"):
        network = GroundingNetwork(
            "paper", GroundingShape(clips=clips, width=512, heads=16), features, 300, classes
        )
    unused_in_the_release = 1026
    assert (
        sum(p.numel() for p in network.parameters() if p.requires_grad) == parameters - unused_in_the_release
    )
    assert len(candidate_pairs(clips)) == candidates


def test_the_factored_head_equals_an_mlp_on_the_joined_features():
    head, video = GroundingNetwork("paper", SMALL, 4, 4, 4).head.eval(), torch.randn(3, 17, 32)
    stages, (start, end) = head.stage_features(video), head.pairs.T
    joined = torch.cat([stages[:, start, 0], stages[:, (start + end) // 2, 1], stages[:, end, 2]], -1)
    dense = head.output(head.joined(joined).relu())
    torch.testing.assert_close(head(video), (head.pairs + dense[..., :2], dense[..., 2]))


def test_padding_and_neighbours_change_no_prediction():
    torch.manual_seed(0)
    network, video, words = (
        GroundingNetwork("paper", SMALL, 6, 5, 4).eval(),
        torch.randn(2, 17, 6),
        torch.randn(2, 90, 5),
    )
    present = torch.arange(90) < torch.tensor([[1], [90]])
    alone = network(video[:1], words[:1, :1], present[:1, :1], 5)[0]
    torch.testing.assert_close(torch.tensor(network(video, words, present, 5)[0]), torch.tensor(alone))


def test_stage_targets_follow_their_gaussians():
    start, middle, end = stage_targets(torch.tensor([[4.0, 12.0]]), 17, 0.7)[0]
    assert start[[3, 4, 6, 9]].tolist() == pytest.approx([1, 1, math.exp(-0.5), 0])
    assert middle[10].item() == pytest.approx(math.exp(-4 / (2 * (0.21233 * 8) ** 2)), abs=1e-5)
    assert end[12] == 1


def test_a_moment_shorter_than_a_clip_and_a_one_word_query_give_finite_losses():
    spans = torch.tensor([[3.4, 3.41]])
    assert stage_targets(spans, 17, 0.7)[0].nonzero().tolist() == [[0, 3], [1, 3], [2, 3]]
    ids, present = torch.ones(1, 1, dtype=torch.long), torch.ones(1, 1, dtype=torch.bool)
    network = GroundingNetwork("paper", SMALL, 6, 5, 4)
    losses = network.losses(torch.randn(1, 17, 6), torch.randn(1, 1, 5), present, ids, spans, ids[0])
    assert list(losses) == ["stage", "offset", "match", "word", "vtc"]
    assert all(loss.isfinite() for loss in losses.values())


def test_losses_match_their_formulas():
    assert focal_bce(torch.zeros(1), torch.ones(1)).item() == pytest.approx(math.log(2) / 4)
    keys, same = torch.eye(2), torch.tensor([[True, False]])
    likely = 1 / (1 + math.exp(-2))  # the softmax of (1, 0) at a temperature of 0.5
    target = 0.7 + 0.3 * (1 - likely)  # the teacher prefers the other key
    expected = -target * math.log(likely) - (1 - target) * math.log(1 - likely)
    assert contrast_loss(keys[:1], keys[1:], keys, same, torch.tensor(0.5)).item() == pytest.approx(expected)


def test_the_momentum_model_trails_and_the_queue_keeps_the_newest():
    contrast = GroundingNetwork("paper", SMALL, 6, 5, 4).contrast
    live, slow = contrast.live[0].encoder.bias, contrast.slow[0].encoder.bias
    live.data += 1
    tokens, chosen = torch.randn(5, 3, 32), torch.ones(5, 3, dtype=torch.bool)
    for first in (0, 5):
        contrast(tokens, chosen, tokens, chosen, torch.arange(first, first + 5))
    assert slow[0].item() == pytest.approx(1 - 0.995**2)
    assert contrast.queue_ids.tolist() == [5, 6, 7, 8, 9, 0, 1, 2]


def test_masking_hides_some_words_but_never_all():
    lengths = torch.tensor([1, 2, 9] * 200)
    present = torch.arange(9) < lengths[:, None]
    masked = choose_masked(present)
    counts = masked.sum(1)
    assert not (masked & ~present).any() and (counts < lengths).all() and (counts[lengths > 1] > 0).all()


def test_nms_drops_overlapping_and_reversed_spans():
    spans = torch.tensor([[[0, 4], [0, 3], [6, 8], [9, 5.0]]])
    assert best_spans(spans, torch.tensor([[0.5, 0.75, 0.25, 1]]), 0.37, 5) == [[[0, 3, 0.75], [6, 8, 0.25]]]
