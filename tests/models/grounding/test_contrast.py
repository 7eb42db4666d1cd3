import math

import pytest
import torch

from showtell.models.grounding.contrast import Side, VideoTextContrast, contrast_loss


def make(queue_size):
    torch.manual_seed(0)
    return VideoTextContrast(Side(4), Side(4), queue_size)


def step(contrast, *ids):
    tokens, chosen = torch.randn(len(ids), 3, 4), torch.ones(len(ids), 3, dtype=torch.bool)
    return contrast(tokens, chosen, -tokens, chosen, torch.tensor(ids))


def test_one_direction_blends_the_truth_with_the_teachers_opinion():
    keys, same = torch.eye(2), torch.tensor([[True, False]])
    likely = 1 / (1 + math.exp(-2))  # the softmax of (1, 0) at a temperature of 0.5
    target = 0.7 + 0.3 * (1 - likely)  # the teacher prefers the other key
    expected = -target * math.log(likely) - (1 - target) * math.log(1 - likely)
    assert contrast_loss(keys[:1], keys[1:], keys, same, torch.tensor(0.5)).item() == pytest.approx(expected)


def test_the_whole_loss_follows_its_formula():
    contrast = make(5)
    step(contrast, 7, 8)
    for weight in contrast.live.parameters():
        weight.data += torch.randn_like(weight)
    older, tokens = contrast.queues.clone(), torch.randn(2, 1, 3, 4)
    chosen = torch.tensor([[[False, True, True]], [[True, False, False]]])
    loss = contrast(tokens[0], chosen[0], tokens[1], chosen[1], torch.tensor([7]))

    def vector(model, side):
        projected = model[side].projection(model[side].encoder(tokens[side][chosen[side]]).mean(0))
        return projected / projected.norm()

    expected = 0
    for side, other in ((0, 1), (1, 0)):
        keys = torch.cat([vector(contrast.slow, other)[None], older[other, [0, 1, 3, 4]]])
        truth = torch.tensor([0.5, 0.5, 0, 0, 0])  # this query, and its copy from the step before
        target = 0.7 * truth + 0.3 * (keys @ vector(contrast.slow, side) / 0.1).softmax(0)
        expected -= (target * (keys @ vector(contrast.live, side) / 0.1).log_softmax(0)).sum() / 2
    torch.testing.assert_close(loss, expected)
    loss.backward()
    assert contrast.temperature.grad != 0 and all(p.grad is None for p in contrast.slow.parameters())


def test_the_momentum_model_starts_as_a_copy_and_trails_and_the_queue_keeps_the_newest():
    contrast = make(8)
    live, slow = contrast.live[0].encoder.bias, contrast.slow[0].encoder.bias
    live.data += 1
    step(contrast, 0, 1, 2, 3, 4)
    step(contrast, 5, 6, 7, 8, 9)
    assert (live - slow).tolist() == pytest.approx([0.995**2] * 4)
    assert contrast.queue_ids.tolist() == [8, 9, 2, 3, 4, 5, 6, 7]


def test_a_batch_may_be_larger_than_the_queue():
    assert step(make(2), 0, 1, 2).isfinite()
