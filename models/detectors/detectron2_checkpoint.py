"""Anyone's detectron2 detector, from its configuration and weights. Imported only when asked for."""

import re
from collections.abc import Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import showtell.models.detectors.detectron2_import  # noqa: F401

# isort: split
import numpy as np
import torch
from detectron2 import _C as compiled
from detectron2.checkpoint.c2_model_loading import align_and_update_state_dicts
from detectron2.config import CfgNode, get_cfg
from detectron2.data.transforms import ResizeShortestEdge
from detectron2.modeling import build_model
from detectron2.modeling.meta_arch.retinanet import RetinaNetHead
from detectron2.modeling.proposal_generator import StandardRPNHead
from detectron2.modeling.roi_heads import FastRCNNOutputLayers
from PIL import Image
from torch import Tensor, nn

from showtell.models.detectors.boxes import Boxes
from showtell.models.detectors.detectron2_files import read_weights
from showtell.models.devices import Compute, keep_float32
from showtell.models.model_files import opening

# Layers that a file may have and boxes do not need. The last two are ImageNet's classifier, in Detectron's.
NOT_FOR_BOXES = re.compile(r"mask|keypoint|sem_seg|^fc1000\.|^pred\.")


class Detectron2Detector:
    def __init__(self, options: Mapping[str, Any], weights: Path, classes: int, compute: Compute) -> None:
        """`options` are detectron2's, by dotted key. Raises ValueError for what does not fit."""
        with opening():
            config = config_for_boxes(options, classes, compute.device)
            self.model = build_model(config).eval()
        load_exactly(self.model, read_weights(weights), classes)
        self.compute, self.is_bgr = compute, config.INPUT.FORMAT == "BGR"
        self.resize = ResizeShortestEdge([config.INPUT.MIN_SIZE_TEST] * 2, config.INPUT.MAX_SIZE_TEST)
        heads = (StandardRPNHead, FastRCNNOutputLayers, RetinaNetHead)
        keep_float32(self.model.backbone, *(part for part in self.model.modules() if isinstance(part, heads)))

    @torch.no_grad()
    def detect(self, pictures: Sequence[Image.Image], min_score: float) -> list[Boxes]:
        for part in self.model.modules():
            if hasattr(part, "test_score_thresh"):
                part.test_score_thresh = min_score
        with self.compute.autocast():
            outputs = self.model([self.as_input(picture) for picture in pictures])
        found = (output["instances"].to("cpu") for output in outputs)
        return [Boxes(f.pred_boxes.tensor.numpy(), f.pred_classes.numpy(), f.scores.numpy()) for f in found]

    def as_input(self, picture: Image.Image) -> dict[str, Any]:
        pixels = np.asarray(picture)[:, :, ::-1] if self.is_bgr else np.asarray(picture)
        scaled = self.resize.get_transform(pixels).apply_image(pixels).astype(np.float32)
        image = torch.from_numpy(scaled).permute(2, 0, 1)
        return {"image": image, "height": picture.height, "width": picture.width}


def config_for_boxes(options: Mapping[str, Any], classes: int, device: str) -> CfgNode:
    config = get_cfg()
    for key, value in options.items():
        *sections, name = key.split(".")
        if name in reduce(lambda node, section: node.get(section, {}), sections, config):
            config.merge_from_list([key, value])
        elif value and "FED_LOSS" not in key:  # later versions write out switches that are off, and a loss
            raise ValueError(f"the installed detectron2 has no option {key}, and extensions are not loaded")

    model = config.MODEL
    model.DEVICE, model.MASK_ON, model.KEYPOINT_ON = device, False, False
    # Those who fine-tune a model of the zoo set this in their script, so its file still says 80.
    model.ROI_HEADS.NUM_CLASSES = model.RETINANET.NUM_CLASSES = classes
    if model.META_ARCHITECTURE == "PanopticFPN":  # an R-CNN with one more head
        model.META_ARCHITECTURE = "GeneralizedRCNN"
    if model.META_ARCHITECTURE not in ("GeneralizedRCNN", "RetinaNet"):
        raise ValueError(f"a {model.META_ARCHITECTURE} gives no boxes with classes")
    if model.PROPOSAL_GENERATOR.NAME != "RPN":
        raise ValueError(f"its proposals must come from an RPN, not from {model.PROPOSAL_GENERATOR.NAME}")
    can_deform = device != "cpu" and hasattr(compiled, "deform_conv_forward")
    if any(model.RESNETS.DEFORM_ON_PER_STAGE) and not can_deform:
        raise ValueError("its deformable convolutions need a GPU, and detectron2 built from its source")
    if config.INPUT.FORMAT not in ("RGB", "BGR"):
        raise ValueError(f"INPUT.FORMAT must be RGB or BGR, not {config.INPUT.FORMAT}")
    return config


def load_exactly(model: nn.Module, weights: Mapping[str, Tensor], classes: int) -> None:
    """detectron2's own loader only warns of a layer that does not fit, and leaves it random."""
    wanted = model.state_dict()
    given = {name.removeprefix("module."): value for name, value in weights.items()}
    if "conv1_w" in given:  # Detectron's names, with the background as the first class
        with opening():
            blobs = {name: value for name, value in given.items() if not name.endswith("_momentum")}
            given = align_and_update_state_dicts(wanted, blobs, c2_conversion=True)

    def misfit(name: str, fault: str) -> ValueError:
        is_per_class = "cls_score" in name or ("bbox_pred" in name and "roi_heads" in name)
        what = f"a list of {classes} classes" if is_per_class else "the configuration"
        return ValueError(f"the weights do not fit {what}: {name} {fault}")

    for name, value in wanted.items():
        if name in given and given[name].shape != value.shape:
            raise misfit(name, f"has the shape {list(given[name].shape)}, not {list(value.shape)}")
    missing, surplus = model.load_state_dict(given, strict=False)
    if missing:
        raise misfit(missing[0], "is missing")
    for name in surplus:  # a ResNet-101 has every layer of a ResNet-50
        if name.endswith(".weight") and given[name].ndim > 1 and not NOT_FOR_BOXES.search(name):
            raise misfit(name, "has no place in it")
