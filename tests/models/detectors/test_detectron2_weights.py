"""To print the differences at full size: python -m tests.models.detectors.test_detectron2_weights"""

import pickle
import tempfile
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from showtell.assets.settings.presets import PAPER_RCNN
from showtell.models.detectors.backbone import ResNetLevels, architecture_of
from showtell.models.detectors.torchvision_rcnn import build_faster_rcnn, start_from
from showtell.models.options import Pretrained, RcnnShape
from tests.detectors import need_detectron2

SMALL = RcnnShape(
    levels=(2, 3), channels=16, anchor_strides=8, pooled_side=3, head_width=24, test_proposals=200
)


def zoo_detector(path, shape):
    """detectron2's own network for the zoo's X-101 detector, with random weights, saved as the zoo does."""
    zoo = need_detectron2().__path__[0] + "/model_zoo/configs"
    from detectron2.config import get_cfg
    from detectron2.modeling import build_model

    config = get_cfg()
    config.merge_from_file(f"{zoo}/COCO-Detection/faster_rcnn_X_101_32x8d_FPN_3x.yaml")
    model, levels = config.MODEL, len(shape.levels)
    model.DEVICE = "cpu"
    if shape == SMALL:
        model.RESNETS.OUT_FEATURES = model.FPN.IN_FEATURES = model.FPN.IN_FEATURES[:levels]
        model.ROI_HEADS.IN_FEATURES = model.ROI_HEADS.IN_FEATURES[:levels]
        model.RPN.IN_FEATURES = model.RPN.IN_FEATURES[: levels + 1]
        model.ANCHOR_GENERATOR.SIZES = model.ANCHOR_GENERATOR.SIZES[: levels + 1]
        model.RPN.PRE_NMS_TOPK_TEST = model.RPN.POST_NMS_TOPK_TEST = shape.test_proposals
        model.FPN.OUT_CHANNELS, model.ROI_BOX_HEAD.FC_DIM = shape.channels, shape.head_width
        model.ROI_BOX_HEAD.POOLER_RESOLUTION = shape.pooled_side
    torch.manual_seed(0)
    network = build_model(config).eval()
    network.backbone.top_block.in_feature = f"p{shape.levels[-1]}"  # it is written for p5
    for name, value in network.state_dict().items():
        if ".norm." in name:  # low at a block's end, so that 33 blocks do not blow up
            value.uniform_(0.5, 1).mul_(0.1 if "conv3.norm" in name and "var" not in name else 1)
        elif name.endswith("bias"):
            value.normal_(0, 0.1)
    weights = {name: value.numpy() for name, value in network.state_dict().items()}
    path.write_bytes(pickle.dumps({"model": weights, "__author__": "Detectron2 Model Zoo"}, 2))
    return network


def converted(path, shape):
    source = Pretrained(name=str(path))
    rcnn = build_faster_rcnn(ResNetLevels(architecture_of(source), shape), shape, nn.Identity()).eval()
    return rcnn, start_from(rcnn, source)


@torch.no_grad()
def differences(theirs, ours, height, width):
    """By part: the largest difference, as a share of detectron2's largest value. For boxes, in pixels."""
    rgb = torch.randint(256, (3, height, width)).float()
    their_images, (images, _) = theirs.preprocess_image([{"image": rgb.flip(0)}]), ours.transform([rgb / 255])
    pairs = {
        name: (level, their_level)
        for (name, their_level), level in zip(
            theirs.backbone.bottom_up(their_images.tensor).items(),
            ours.backbone[0](images.tensors).values(),
            strict=True,
        )
    }
    their_pyramid, pyramid = theirs.backbone(their_images.tensor), ours.backbone(images.tensors)
    pairs |= {
        name: (own, their_pyramid[name]) for name, own in zip(their_pyramid, pyramid.values(), strict=True)
    }

    [their_proposals], _ = theirs.proposal_generator(their_images, their_pyramid)
    [proposals], _ = ours.rpn(images, pyramid)
    their_boxes, their_heads = their_proposals.proposal_boxes, theirs.roi_heads
    regions = their_boxes.clone()  # and one of each size, so that every level is pooled from
    regions.tensor[:4] = torch.tensor([[3.0, 5, side, side] for side in (20, 150, 300, 580)])
    their_pooled = their_heads.box_pooler(
        [their_pyramid[name] for name in their_heads.box_in_features], [regions]
    )
    pooled = ours.roi_heads.box_roi_pool(pyramid, [regions.tensor], images.image_sizes)
    pairs["box head"] = ours.roi_heads.box_head(pooled), their_heads.box_head(their_pooled)

    assert all(expected.std() > 0.01 for _, expected in pairs.values()) and len(proposals) == len(their_boxes)
    found = {
        name: ((own - expected).abs().max() / expected.abs().max()).item()
        for name, (own, expected) in pairs.items()
    }
    # Each to its nearest, since rounding may swap two of almost equal score.
    return found, torch.cdist(their_boxes.tensor, proposals, p=torch.inf).amin(1).max().item()


@pytest.fixture(scope="module")
def zoo(tmp_path_factory):
    path = tmp_path_factory.mktemp("zoo") / "model_final.pkl"
    return path, zoo_detector(path, SMALL)


def test_a_coco_detector_gives_detectron2s_own_features_and_proposals(zoo):
    ours, taken = converted(zoo[0], SMALL)
    shares, pixels = differences(zoo[1], ours, 67, 101)  # the extra level's stride divides neither side
    assert taken == ["backbone", "FPN", "RPN", "box head"]
    assert list(shares) == ["res2", "res3", "p2", "p3", "p4", "box head"]
    assert max(shares.values()) < 1e-4 and pixels < 0.01


@pytest.mark.parametrize(
    ("change", "taken"),
    [
        ({"channels": 8}, ["backbone"]),
        ({"levels": (2,)}, ["backbone"]),
        ({"anchor_strides": 6, "head_width": 8}, ["backbone", "FPN"]),
    ],
)
def test_parts_that_would_compute_something_else_start_afresh(zoo, change, taken):
    assert converted(zoo[0], SMALL.model_copy(update=change))[1] == taken


def test_the_resnext_can_be_taken_alone_and_no_other_backbone_can(zoo, tmp_path):
    source = Pretrained(name=str(zoo[0]))
    ours = ResNetLevels(architecture_of(source), SMALL)
    ours.load_imagenet(source)
    assert ours.body.conv1.weight.equal(zoo[1].backbone.bottom_up.stem.conv1.weight.flip(1))
    (tmp_path / "other.pkl").write_bytes(pickle.dumps({"conv1_w": np.ones((64, 3, 7, 7))}))
    with pytest.raises(ValueError, match="X_101_32x8d"):
        ours.load_imagenet(Pretrained(name=str(tmp_path / "other.pkl")))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        file, full = Path(scratch) / "model_final.pkl", RcnnShape(**PAPER_RCNN)
        detectron2s = zoo_detector(file, full)
        network, parts = converted(file, full)
        print(parts, *differences(detectron2s, network, 600, 800), sep="\n")
