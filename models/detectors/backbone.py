"""A pretrained ResNet, cut off after the last level in use: timm's, or that of a detectron2 detector."""

import json
from pathlib import Path

import timm
import torch
from timm.layers import freeze_batch_norm_2d
from torch import Tensor, nn

from showtell.models.detectors.detectron2_files import read_weights
from showtell.models.detectors.detectron2_weights import fill_resnext
from showtell.models.model_files import model_file, read_tensors
from showtell.models.options import Pretrained, RcnnShape

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
ASPECT_RATIOS = (0.5, 1.0, 2.0)
# A detectron2 file says neither how its pixels were scaled nor which convolutions have the stride.
# For this network alone, the model zoo has one answer to both, and it is timm's.
DETECTRON2_ARCHITECTURE, ITS_TIMM_NAME = "detectron2 X_101_32x8d_FPN", "resnext101_32x8d"


def architecture_of(source: Pretrained) -> str:
    if Path(source.name).is_file():
        return DETECTRON2_ARCHITECTURE
    config = json.loads(model_file(source, "config.json").read_bytes())
    if "architecture" not in config:
        raise ValueError("it is not a timm model")
    return config["architecture"]


class ResNetLevels(nn.Module):
    def __init__(self, architecture: str, shape: RcnnShape) -> None:
        super().__init__()
        self.names = [f"res{level}" for level in shape.levels]
        self.shape, stages = shape, [level - 1 for level in shape.levels]
        self.is_detectron2s = architecture == DETECTRON2_ARCHITECTURE
        architecture = ITS_TIMM_NAME if self.is_detectron2s else architecture
        if ":" in architecture or not timm.is_model(architecture):  # timm would fetch "hf-hub:name"
            raise ValueError(f"timm has no architecture named {architecture}")
        body = timm.create_model(architecture, features_only=True, out_indices=stages)
        self.body = freeze_batch_norm_2d(body)  # batches are too small for statistics of their own
        self.channels = self.body.feature_info.channels()
        for name, part in self.body.named_children():
            level = int(name.removeprefix("layer")) + 1 if name.startswith("layer") else 1
            part.requires_grad_(level > shape.frozen_levels)
        self.body.to(memory_format=torch.channels_last)

    def load_imagenet(self, source: Pretrained) -> None:
        """From a timm model, or the ResNeXt alone of a detectron2 file."""
        if Path(source.name).is_file():
            fill_resnext(self.body, read_weights(Path(source.name)))
            return
        wanted, published = self.body.state_dict(), read_tensors(model_file(source, "model.safetensors"))
        if missing := wanted.keys() - published.keys():
            raise ValueError(f"its weights lack {min(missing)}")
        self.body.load_state_dict({name: published[name] for name in wanted})

    def forward(self, pictures: Tensor) -> dict[str, Tensor]:
        levels = self.body(pictures.contiguous(memory_format=torch.channels_last))
        return dict(zip(self.names, levels, strict=True))
