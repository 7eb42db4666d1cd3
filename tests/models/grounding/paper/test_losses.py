"""Each loss against its formula, worked out in plain Python, and the fast head against the dense one."""

import math
from statistics import mean

import pytest
import torch

from showtell.models.grounding.paper.proposals import MultiStageHead, candidate_pairs
from showtell.models.grounding.paper.targets import offset_pairs, stage_targets, tokens_inside
from showtell.models.options import GroundingShape
from tests.benchmarks.grounding_speed import DenseHead


def focal(logit, target):
    p = 1 / (1 + math.exp(-logit))
    return -(target * math.log(p) + (1 - target) * math.log(1 - p)) * (p - target) ** 2


def bell(centre, sigma, plateau, floor):
    heights = (math.exp(-((t - centre) ** 2) / (2 * sigma**2)) for t in range(17))
    return [1 if height >= plateau else height * (height >= floor) for height in heights]


def always(layer, *outputs):
    layer.weight.data.zero_()
    layer.bias.data = torch.tensor(outputs)


def head_loss(head, name, spans):
    return head.losses(torch.randn(len(spans), 17, 32), torch.tensor(spans))[name].item()


def test_stage_loss(small):
    head, spans, logits, sums = small().head, [[4.0, 12.0], [0.3, 5.5]], (0.5, -1.0, 2.0), []
    for mlp, logit in zip(head.stage_heads, logits, strict=True):
        always(mlp[-1], logit)
    for s, e in spans:
        start, end = (bell(centre, 0.25 * (e - s), 0.7, 0.1353) for centre in (s, e))
        targets = start, bell((s + e) / 2, 0.21233 * (e - s), 0.78, 0.0625), end
        sums += [sum(focal(z, y) for y in stage) for z, stage in zip(logits, targets, strict=True)]
    assert head_loss(head, "stage", spans) == pytest.approx(mean(sums), rel=1e-5)


def test_offset_loss(small):
    head = small().head
    always(head.output, 0.5, -0.25, 0.0)
    # Sigma is 2, so the tokens within 2.7 of a boundary are near it.
    long = mean(abs(i + 0.5 - 4) + abs(j - 0.25 - 12) for i in range(2, 7) for j in range(10, 15)) / 2
    short = (abs(3 + 0.5 - 3.3) + abs(3 - 0.25 - 3.4)) / 2  # of the pair (3, 3), which is no candidate
    assert head_loss(head, "offset", [[4, 12], [3.3, 3.4]]) == pytest.approx((long + short) / 2, rel=1e-5)


def test_match_loss(small):
    head, spans, means = small().head, [[4.1, 12.0], [0.0, 2.1]], []
    always(head.output, 0.75, -0.5, 0.3)
    refined = [(i + 0.75, j - 0.5) for i in range(17) for j in range(i + 2, 17)]  # one clip would be reversed
    for s, e in spans:
        ious = [max(0, min(b, e) - max(a, s)) / (max(b, e) - min(a, s)) for a, b in refined]
        means.append(mean(focal(0.3, iou if iou >= 0.5 else 0) for iou in ious))
    assert head_loss(head, "match", spans) == pytest.approx(mean(means), rel=1e-5)


@pytest.mark.parametrize("fixed_shapes", [False, True])
def test_word_loss(small, fixed_shapes):
    network, masked = small(), torch.tensor([[1, 0, 1], [0, 0, 0], [0, 1, 0]]).bool()
    always(network.word_head[-1], *map(math.log, (0.1, 0.2, 0.3, 0.4)))
    loss = network.word_loss(torch.randn(3, 3, 32), torch.tensor([[1, 2, 3]] * 3), masked, fixed_shapes)
    assert loss.item() == pytest.approx(-math.log(0.2 * 0.4 * 0.3) / 2)


def test_each_loss_takes_its_own_weight(small, examples):
    weights, batch, found = {"stage": 2, "offset": 3, "match": 5, "word": 7, "vtc": 11}, examples(4, 6), []
    for given in (dict.fromkeys(weights, 1), weights):
        torch.manual_seed(0)
        found.append(small(loss_weights=given).losses(*batch))
    assert {name: (found[1][name] / loss).item() for name, loss in found[0].items()} == pytest.approx(weights)


def test_the_nearest_token_stands_for_a_moment_shorter_than_a_clip():
    spans = torch.tensor([[3.4, 3.41], [3, 4], [1.5, 4.5]])
    assert stage_targets(spans, 17, 0.7)[0].nonzero().tolist() == [[0, 3], [1, 3], [2, 3]]
    assert [row.nonzero()[:, 0].tolist() for row in tokens_inside(spans, 17)] == [[3], [3], [2, 3, 4]]


def test_candidates_thin_out_as_they_lengthen():
    def step(length):
        return next(step for most, step in ((16, 1), (32, 2), (64, 4), (128, 8)) if length <= most)

    pairs = [[i, j] for j in range(129) for i in range(j) if i % step(j - i) == j % step(j - i) == 0]
    assert sorted(candidate_pairs(128).tolist()) == sorted(pairs)


@pytest.mark.parametrize(("clips", "plateau"), [(2, 0.7), (32, 0.6), (128, 0.7), (32, 0.01)])
def test_there_is_a_slot_for_every_offset_pair(clips, plateau):
    targets = stage_targets((clips * torch.rand(500, 2)).sort()[0], clips + 1, plateau)
    near = (targets >= 0.4).sum(2)
    assert torch.equal((offset_pairs(targets, plateau)[1] > 0).sum(1), near[:, 0] * near[:, 2])


@pytest.mark.parametrize("fixed_shapes", [False, True])
def test_the_fast_head_has_the_values_and_gradients_of_the_dense_one(fixed_shapes):
    shape = GroundingShape(clips=128, width=8, dropout=0)
    fast, dense, video = MultiStageHead(shape), DenseHead(shape), torch.randn(4, 129, 8, requires_grad=True)
    fast.joined.bias.data.normal_()
    dense.load_state_dict(fast.state_dict())
    torch.testing.assert_close(fast(video), dense(video))
    spans, found = torch.tensor([[0, 128], [32.4, 128], [7.2, 7.3], [40.5, 61.2]]), []
    for head in (fast, dense):
        losses, inputs = head.losses(video, spans, fixed_shapes), [video, *head.parameters()]
        slopes = {
            name: torch.autograd.grad(loss, inputs, retain_graph=True, materialize_grads=True)
            for name, loss in losses.items()
        }
        found.append((losses, slopes))
    torch.testing.assert_close(*found, rtol=1e-4, atol=1e-5)
