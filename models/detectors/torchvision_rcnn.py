"""torchvision's Faster R-CNN: the trained detector where detectron2 is absent, and the body of COBE."""

from collections.abc import Sequence

from torch import Tensor, nn
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.transform import GeneralizedRCNNTransform
from torchvision.ops import FeaturePyramidNetwork, MultiScaleRoIAlign

from showtell.models.detectors.backbone import ASPECT_RATIOS, IMAGENET_MEAN, IMAGENET_STD, ResNetLevels
from showtell.models.detectors.pictures import Example
from showtell.models.devices import keep_float32
from showtell.models.options import RcnnShape


class PadOnly(GeneralizedRCNNTransform):
    """Pictures arrive at their scale."""

    def resize(self, image: Tensor, target: dict[str, Tensor] | None = None) -> tuple[Tensor, object]:
        return image, target


def build_faster_rcnn(resnet: ResNetLevels, shape: RcnnShape, predictor: nn.Module) -> FasterRCNN:
    backbone = nn.Sequential(resnet, FeaturePyramidNetwork(resnet.channels, shape.channels))
    backbone.out_channels = shape.channels  # type: ignore[assignment]
    sizes = tuple((shape.anchor_strides * 2**level,) for level in shape.levels)
    rcnn = FasterRCNN(
        backbone,
        rpn_anchor_generator=AnchorGenerator(sizes, (ASPECT_RATIOS,) * len(sizes)),
        rpn_pre_nms_top_n_train=shape.train_proposals,
        rpn_post_nms_top_n_train=shape.train_proposals,
        rpn_pre_nms_top_n_test=max(shape.test_proposals, 200),
        rpn_post_nms_top_n_test=shape.test_proposals,
        box_roi_pool=MultiScaleRoIAlign(resnet.names, shape.pooled_side, sampling_ratio=2),
        box_head=TwoMLPHead(shape.channels * shape.pooled_side**2, shape.head_width),
        box_predictor=predictor,
        box_batch_size_per_image=shape.train_regions,
    )
    rcnn.transform = PadOnly(0, 0, IMAGENET_MEAN, IMAGENET_STD, size_divisible=2 ** shape.levels[-1])
    keep_float32(backbone, rcnn.rpn.head, predictor)  # anchors and boxes take the type of these
    return rcnn


def as_inputs(examples: Sequence[Example]) -> tuple[list[Tensor], list[dict[str, Tensor]]]:
    # torchvision keeps label 0 for the background.
    targets = [{"boxes": corners, "labels": labels + 1} for _, corners, labels in examples]
    return [pixels / 255 for pixels, _, _ in examples], targets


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
