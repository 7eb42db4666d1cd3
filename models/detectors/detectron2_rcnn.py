"""detectron2's Faster R-CNN. Imported only when asked for, since detectron2 is not on PyPI."""

from collections.abc import Sequence

import showtell.models.detectors.detectron2_import  # noqa: F401

# isort: split
from detectron2.config import CfgNode, get_cfg
from detectron2.layers import ShapeSpec
from detectron2.modeling import FPN, Backbone, GeneralizedRCNN, build_proposal_generator, build_roi_heads
from detectron2.structures import Boxes, Instances
from detectron2.utils.events import EventStorage
from torch import Tensor, nn

from showtell.models.detectors.backbone import ASPECT_RATIOS, IMAGENET_MEAN, IMAGENET_STD, ResNetLevels
from showtell.models.detectors.pictures import Example
from showtell.models.devices import keep_float32
from showtell.models.options import RcnnShape


class BottomUp(Backbone):
    def __init__(self, resnet: ResNetLevels, levels: Sequence[int]) -> None:
        super().__init__()
        self.resnet, self.levels = resnet, levels

    def output_shape(self) -> dict[str, ShapeSpec]:
        described = zip(self.resnet.names, self.resnet.channels, self.levels, strict=True)
        return {name: ShapeSpec(channels=channels, stride=2**level) for name, channels, level in described}

    def forward(self, pictures: Tensor) -> dict[str, Tensor]:
        return self.resnet(pictures)


def head_config(shape: RcnnShape, classes: int) -> CfgNode:
    config = get_cfg()
    model = config.MODEL
    model.RPN.IN_FEATURES = model.ROI_HEADS.IN_FEATURES = [f"p{level}" for level in shape.levels]
    model.ANCHOR_GENERATOR.SIZES = [[shape.anchor_strides * 2**level] for level in shape.levels]
    model.ANCHOR_GENERATOR.ASPECT_RATIOS = [list(ASPECT_RATIOS)]
    model.RPN.PRE_NMS_TOPK_TRAIN = model.RPN.POST_NMS_TOPK_TRAIN = shape.train_proposals
    model.RPN.PRE_NMS_TOPK_TEST = max(shape.test_proposals, 200)
    model.RPN.POST_NMS_TOPK_TEST = shape.test_proposals
    model.ROI_HEADS.NAME = "StandardROIHeads"
    model.ROI_HEADS.NUM_CLASSES = classes
    model.ROI_HEADS.BATCH_SIZE_PER_IMAGE = shape.train_regions
    model.ROI_BOX_HEAD.NAME = "FastRCNNConvFCHead"
    model.ROI_BOX_HEAD.NUM_FC = 2
    model.ROI_BOX_HEAD.FC_DIM = shape.head_width
    model.ROI_BOX_HEAD.POOLER_RESOLUTION = shape.pooled_side
    model.ROI_BOX_HEAD.POOLER_SAMPLING_RATIO = 2
    return config


class Detectron2Rcnn(nn.Module):
    def __init__(self, resnet: ResNetLevels, shape: RcnnShape, classes: int) -> None:
        super().__init__()
        pyramid = FPN(BottomUp(resnet, shape.levels), resnet.names, shape.channels)
        config = head_config(shape, classes)
        self.rcnn = GeneralizedRCNN(
            backbone=pyramid,
            proposal_generator=build_proposal_generator(config, pyramid.output_shape()),
            roi_heads=build_roi_heads(config, pyramid.output_shape()),
            pixel_mean=[255 * mean for mean in IMAGENET_MEAN],
            pixel_std=[255 * std for std in IMAGENET_STD],
        )
        # detectron2 rounds regions to the features' type, and scores take that of the logits.
        keep_float32(pyramid, self.rcnn.proposal_generator.rpn_head, self.rcnn.roi_heads.box_predictor)

    def losses(self, examples: Sequence[Example]) -> dict[str, Tensor]:
        inputs = [
            {
                "image": pixels,
                "instances": Instances(pixels.shape[1:], gt_boxes=Boxes(corners), gt_classes=labels),
            }
            for pixels, corners, labels in examples
        ]
        with EventStorage():  # detectron2 cannot train without somewhere to log to
            return self.rcnn(inputs)

    def forward(self, pictures: Sequence[Tensor], min_score: float) -> list[tuple[Tensor, Tensor, Tensor]]:
        self.rcnn.roi_heads.box_predictor.test_score_thresh = min_score
        found = self.rcnn.inference([{"image": pixels} for pixels in pictures], do_postprocess=False)
        return [(one.pred_boxes.tensor, one.pred_classes, one.scores) for one in found]
