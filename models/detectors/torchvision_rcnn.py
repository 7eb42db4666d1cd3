"""torchvision's Faster R-CNN: the trained detector where detectron2 is absent, and the body of COBE."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.transform import GeneralizedRCNNTransform
from torchvision.ops import FeaturePyramidNetwork
from torchvision.ops.feature_pyramid_network import LastLevelMaxPool

from showtell.models.detectors.backbone import ASPECT_RATIOS, IMAGENET_MEAN, IMAGENET_STD, ResNetLevels
from showtell.models.detectors.detectron2_files import read_weights
from showtell.models.detectors.detectron2_weights import fill_above_resnext, fill_resnext
from showtell.models.detectors.geometry import Detectron2Anchors, RegionPool
from showtell.models.detectors.pictures import Example
from showtell.models.devices import keep_float32
from showtell.models.options import Pretrained, RcnnShape

SMOOTH_L1_BETA = 1 / 9  # of torchvision's box losses


class PadOnly(GeneralizedRCNNTransform):
    """Pictures arrive at their scale."""

    def resize(self, image: Tensor, target: dict[str, Tensor] | None = None) -> tuple[Tensor, object]:
        return image, target


def build_faster_rcnn(resnet: ResNetLevels, shape: RcnnShape, predictor: nn.Module) -> FasterRCNN:
    """On a detectron2 detector's ResNeXt it is laid out as that detector, with one more level of anchors."""
    like_detectron2 = resnet.is_detectron2s
    levels = (*shape.levels, shape.levels[-1] + 1) if like_detectron2 else shape.levels
    pyramid = FeaturePyramidNetwork(
        resnet.channels, shape.channels, LastLevelMaxPool() if like_detectron2 else None
    )
    backbone = nn.Sequential(resnet, pyramid)
    backbone.out_channels = shape.channels  # type: ignore[assignment]
    sizes = tuple((shape.anchor_strides * 2**level,) for level in levels)
    anchors = (
        Detectron2Anchors(sizes, levels)
        if like_detectron2
        else AnchorGenerator(sizes, (ASPECT_RATIOS,) * len(sizes))
    )
    rcnn = FasterRCNN(
        backbone,
        rpn_anchor_generator=anchors,
        rpn_pre_nms_top_n_train=shape.train_proposals,
        rpn_post_nms_top_n_train=shape.train_proposals,
        rpn_pre_nms_top_n_test=max(shape.test_proposals, 200),
        rpn_post_nms_top_n_test=shape.test_proposals,
        box_roi_pool=RegionPool(resnet.names, shape.levels, shape.pooled_side, like_detectron2),
        box_head=TwoMLPHead(shape.channels * shape.pooled_side**2, shape.head_width),
        box_predictor=predictor,
        box_batch_size_per_image=shape.train_regions,
    )
    rcnn.transform = PadOnly(0, 0, IMAGENET_MEAN, IMAGENET_STD, size_divisible=2 ** shape.levels[-1])
    keep_float32(backbone, rcnn.rpn.head, predictor)  # anchors and boxes take the type of these
    return rcnn


def start_from(rcnn: FasterRCNN, source: Pretrained) -> list[str]:
    """Loads all that `source` has for a network from `build_faster_rcnn`, and names the parts taken."""
    resnet = rcnn.backbone[0]
    if not resnet.is_detectron2s:
        resnet.load_imagenet(source)
        return ["backbone"]
    theirs = read_weights(Path(source.name))
    fill_resnext(resnet.body, theirs)
    return ["backbone", *fill_above_resnext(rcnn, resnet.shape, theirs)]


def as_inputs(examples: Sequence[Example]) -> tuple[list[Tensor], list[dict[str, Tensor]]]:
    # torchvision keeps label 0 for the background.
    targets = [{"boxes": corners, "labels": labels + 1} for _, corners, labels in examples]
    return [pixels / 255 for pixels, _, _ in examples], targets


class Sampled(NamedTuple):
    """What the first stage of a training step hands to the second."""

    features: dict[str, Tensor]
    regions: list[Tensor]  # for each picture, corners [n, 4]
    sizes: list[tuple[int, int]]  # height and width, without padding
    labels: Tensor  # [all regions]: that of the example's box which each lies on, or -1 for background
    true_deltas: Tensor  # [all regions, 4], without meaning for background
    proposal_losses: dict[str, Tensor]


def sample_regions(rcnn: FasterRCNN, examples: Sequence[Example]) -> Sampled:
    images, targets = rcnn.transform(*as_inputs(examples))
    features = rcnn.backbone(images.tensors)
    proposals, losses = rcnn.rpn(images, features, targets)
    regions, _, labels, deltas = rcnn.roi_heads.select_training_samples(proposals, targets)
    return Sampled(features, regions, images.image_sizes, torch.cat(labels) - 1, torch.cat(deltas), losses)


class TorchvisionRcnn(nn.Module):
    def __init__(self, resnet: ResNetLevels, shape: RcnnShape, classes: int) -> None:
        super().__init__()
        self.rcnn = build_faster_rcnn(resnet, shape, FastRCNNPredictor(shape.head_width, classes + 1))

    def losses(self, examples: Sequence[Example]) -> dict[str, Tensor]:
        return self.rcnn(*as_inputs(examples))

    def forward(self, pictures: Sequence[Tensor], min_score: float) -> list[tuple[Tensor, Tensor, Tensor]]:
        self.rcnn.roi_heads.score_thresh = min_score
        found = self.rcnn([pixels / 255 for pixels in pictures])
        return [(one["boxes"], one["labels"] - 1, one["scores"]) for one in found]
