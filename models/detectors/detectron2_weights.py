"""The weights of the model zoo's X-101-FPN detector, under timm's and torchvision's names."""

import re
from collections.abc import Callable, Mapping, Sequence

from torch import Tensor, nn
from torchvision.models.detection import FasterRCNN

from showtell.models.options import RcnnShape

ZOO_ANCHOR_STRIDES = 8.0  # 32 pixels at level 2

Weights = Mapping[str, Tensor]


def resnext_name(name: str) -> str:
    """From timm's "layer1.0.bn2.bias" to "backbone.bottom_up.res2.0.conv2.norm.bias"."""
    name = re.sub(r"^layer(\d)", lambda found: f"res{int(found[1]) + 1}", name)
    name = re.sub(r"bn(\d)", r"conv\1.norm", name)
    name = name.replace("downsample.0", "shortcut").replace("downsample.1", "shortcut.norm")
    return f"backbone.bottom_up.{'' if name.startswith('res') else 'stem.'}{name}"


def pyramid_name(name: str, levels: Sequence[int]) -> str:
    """From torchvision's "inner_blocks.0.0.bias" to "backbone.fpn_lateral2.bias"."""
    blocks, place, _, kind = name.split(".")
    return f"backbone.fpn_{'lateral' if blocks == 'inner_blocks' else 'output'}{levels[int(place)]}.{kind}"


def rpn_name(name: str) -> str:
    layer, _, kind = name.rpartition(".")
    theirs = {"conv.0.0": "conv", "cls_logits": "objectness_logits", "bbox_pred": "anchor_deltas"}
    return f"proposal_generator.rpn_head.{theirs[layer]}.{kind}"


def box_head_name(name: str) -> str:
    return f"roi_heads.box_head.{name.replace('fc6', 'fc1').replace('fc7', 'fc2')}"


def fill(part: nn.Module, theirs: Weights, their_name: Callable[[str], str]) -> bool:
    """Takes all of the part's weights, or none if one is missing or has another shape."""
    wanted = part.state_dict()
    found = {name: theirs[their_name(name)] for name in wanted if their_name(name) in theirs}
    fits = all(name in found and found[name].shape == wanted[name].shape for name in wanted)
    if fits:
        part.load_state_dict(found)
    return fits


def fill_resnext(body: nn.Module, theirs: Weights) -> None:
    is_deeper = "backbone.bottom_up.res3.4.conv1.weight" in theirs  # ResNeXt-152
    if is_deeper or not fill(body, theirs, resnext_name):
        raise ValueError(
            "a backbone that is one file must be a detectron2 detector on ResNeXt-101 32x8d (X_101_32x8d). "
            "For any other ResNet, name a timm model."
        )
    stem = body.get_parameter("conv1.weight").detach()
    stem.copy_(stem.flip(1))  # theirs takes BGR


def fill_above_resnext(rcnn: FasterRCNN, shape: RcnnShape, theirs: Weights) -> list[str]:
    """Takes the parts that will compute just what they did in detectron2, and names them.

    The last layers are never among them: theirs are for COCO's classes.
    """
    levels = tuple(level for level in range(2, 6) if f"backbone.fpn_lateral{level}.weight" in theirs)
    if levels != shape.levels or not fill(rcnn.backbone[1], theirs, lambda name: pyramid_name(name, levels)):
        return []  # and the heads mean nothing without their pyramid
    taken = {
        "FPN": True,
        "RPN": shape.anchor_strides == ZOO_ANCHOR_STRIDES and fill(rcnn.rpn.head, theirs, rpn_name),
        "box head": fill(rcnn.roi_heads.box_head, theirs, box_head_name),
    }
    return [part for part, is_taken in taken.items() if is_taken]
