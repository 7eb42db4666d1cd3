import pytest
import torch
from torch import nn
from torchvision.models.detection._utils import BalancedPositiveNegativeSampler
from torchvision.ops import FrozenBatchNorm2d, MultiScaleRoIAlign

from showtell.models.cobe.network import CobeNetwork
from showtell.models.detectors.backbone import DETECTRON2_ARCHITECTURE, ResNetLevels
from showtell.models.detectors.fast_sampling import BACKGROUND, OBJECT, UNUSED, FastSampler, draw
from showtell.models.detectors.folding import folded
from showtell.models.detectors.geometry import RegionPool
from showtell.models.detectors.torchvision_rcnn import sample_regions
from showtell.models.devices import Compute
from showtell.models.options import CobeHead, RcnnShape

SHAPE = RcnnShape(
    levels=(2, 3), channels=8, anchor_strides=4, pooled_side=2, head_width=16, train_proposals=40
)


def with_random_norms(network):
    """Low at a block's end, which keeps a deep untrained network's features in range."""
    for name, norm in network.named_modules():
        if isinstance(norm, FrozenBatchNorm2d):
            norm.weight.uniform_(0.5, 1).mul_(0.1 if name.endswith("bn3") else 1)
            norm.running_var.uniform_(0.5, 1)
            norm.bias.normal_(0, 0.1)
            norm.running_mean.normal_(0, 0.1)
    return network


def small_network(architecture):
    torch.manual_seed(0)
    network = CobeNetwork(ResNetLevels(architecture, SHAPE), SHAPE, CobeHead(width=8, negatives=5), 6)
    # With room for every box, chance has no say in which are used.
    rcnn, everything = network.rcnn, BalancedPositiveNegativeSampler(10**6, 0.5)
    rcnn.rpn.fg_bg_sampler = rcnn.roi_heads.fg_bg_sampler = everything
    return with_random_norms(network)


def losses_and_gradients(network, sample, sizes=((50, 70), (64, 41), (30, 30))):
    """On pictures with two true boxes, of which one is unnamed, with one and with none."""
    torch.manual_seed(1)
    truths = [([[4, 6, 30, 28], [33, 10, 66, 45]], [0, -2]), ([[2, 20, 21, 39]], [2]), ([], [])]
    examples = [
        (
            torch.randint(256, (3, *size), dtype=torch.uint8),
            torch.tensor(boxes).float().view(-1, 4),
            torch.tensor(rows).long(),
        )
        for size, (boxes, rows) in zip(sizes, truths, strict=True)
    ]
    words, negatives, allowed = torch.randn(3, 6), torch.randn(5, 6), torch.rand(3, 5) < 0.7
    network.zero_grad()
    losses = network.losses(sample(examples), words, negatives, allowed)
    sum(losses.values()).backward()
    return losses, {name: weight.grad for name, weight in network.named_parameters() if weight.requires_grad}


@pytest.mark.parametrize("architecture", ["resnet18", DETECTRON2_ARCHITECTURE])
def test_losses_and_gradients_are_torchvisions(architecture):
    network = small_network(architecture)
    names = list(network.state_dict())
    expected = losses_and_gradients(network, lambda examples: sample_regions(network.rcnn, examples))
    found = losses_and_gradients(network, FastSampler(network.rcnn, compiled=False))
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-5)
    assert all(loss > 0 for loss in found[0].values()) and list(network.state_dict()) == names


def test_in_bfloat16_features_stay_so_and_boxes_do_not():
    network = small_network("resnet18")
    sampler, seen = FastSampler(network.rcnn, compiled=False), []
    expected, _ = losses_and_gradients(network, sampler)
    with Compute("cpu", "bfloat16").autocast():
        found, _ = losses_and_gradients(network, lambda examples: seen.append(sampler(examples)) or seen[0])
    assert {level.dtype for level in seen[0].features.values()} == {torch.bfloat16}
    assert seen[0].regions[0].dtype == seen[0].true_deltas.dtype == torch.float32
    torch.testing.assert_close(found, expected, rtol=0.1, atol=0.1)


def test_a_draw_keeps_to_its_shares_and_gives_each_box_of_a_role_the_same_odds():
    torch.manual_seed(0)
    rows = [
        [OBJECT] * 4 + [BACKGROUND] * 12,
        [OBJECT] + [BACKGROUND] * 15,
        [OBJECT] * 5 + [BACKGROUND] + [UNUSED] * 10,
    ]
    roles = torch.tensor(rows).repeat(2000, 1)
    places, drawn = draw(roles, BalancedPositiveNegativeSampler(8, 0.25))
    assert drawn[:3].tolist() == [
        [2, 2, 1, 1, 1, 1, 1, 1],
        [2, 1, 1, 1, 1, 1, 1, 1],
        [2, 2, 1, 0, 0, 0, 0, 0],
    ]
    assert (roles.gather(1, places) == drawn)[drawn != UNUSED].all()
    assert (places[::3].flatten().bincount() / 2000).tolist() == pytest.approx([0.5] * 16, abs=0.05)


@pytest.mark.parametrize("architecture", ["resnet10t", "seresnet18"])  # a deep stem; a gate after the norm
def test_a_folded_resnet_follows_its_original_through_a_restored_save(architecture):
    resnet, pictures = ResNetLevels(architecture, SHAPE), torch.randn(1, 3, 32, 32)
    twin = folded(resnet, compiled=False)
    for norm in resnet.modules():
        if isinstance(norm, FrozenBatchNorm2d):
            norm.weight = torch.rand_like(norm.weight)  # a save's buffers replace the old ones
    nn.init.normal_(resnet.body.layer2[0].conv1.weight, std=0.1)
    torch.testing.assert_close(twin(pictures), resnet(pictures), rtol=1e-4, atol=1e-4)


def test_regions_are_pooled_as_torchvision_does_however_the_batch_is_padded():
    features = {"a": torch.randn(2, 3, 16, 16), "b": torch.randn(2, 3, 8, 8)}
    regions = [torch.tensor([[0.0, 0, 500, 500], [5, 9, 60, 70]]), torch.tensor([[1.0, 2, 30, 40]])]
    pools = RegionPool(["a", "b"], [4, 5], 2, False), MultiScaleRoIAlign(["a", "b"], 2, 2)
    assert pools[0](features, regions, [(130, 130)] * 2).equal(pools[1](features, regions, [(256, 256)] * 2))
