"""A pretrained ResNet, cut off after the last level in use: timm's, or that of a detectron2 detector."""

import json
import re
from pathlib import Path

import timm
import torch
from timm.layers import freeze_batch_norm_2d
from torch import Tensor, nn

from showtell.models.detectors.detectron2_files import read_weights
from showtell.models.model_files import model_file, read_tensors
from showtell.models.options import Pretrained, RcnnShape

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
ASPECT_RATIOS = (0.5, 1.0, 2.0)
# A detectron2 file says neither how its pixels were scaled nor which convolutions have the stride.
# For this network alone, the model zoo has one answer to both, and it is timm's.
DETECTRON2_ARCHITECTURE = "resnext101_32x8d"


def architecture_of(source: Pretrained) -> str:
    if Path(source.name).is_file():
        return DETECTRON2_ARCHITECTURE
    config = json.loads(model_file(source, "config.json").read_bytes())
    if "architecture" not in config:
        raise ValueError("it is not a timm model")
    return config["architecture"]


def detectron2_name(name: str) -> str:
    """From timm's "layer1.0.bn2.bias" to "backbone.bottom_up.res2.0.conv2.norm.bias"."""
    name = re.sub(r"^layer(\d)", lambda found: f"res{int(found[1]) + 1}", name)
    name = re.sub(r"bn(\d)", r"conv\1.norm", name)
    name = name.replace("downsample.0", "shortcut").replace("downsample.1", "shortcut.norm")
    return f"backbone.bottom_up.{'' if name.startswith('res') else 'stem.'}{name}"


def from_detectron2(path: Path, wanted: dict[str, Tensor]) -> dict[str, Tensor]:
    theirs = read_weights(path)
    found = {name: theirs.get(detectron2_name(name), torch.empty(0)) for name in wanted}
    is_deeper = "backbone.bottom_up.res3.4.conv1.weight" in theirs  # ResNeXt-152
    if is_deeper or any(found[name].shape != wanted[name].shape for name in wanted):
        raise ValueError(
            "a backbone that is one file must be a detectron2 detector on ResNeXt-101 32x8d (X_101_32x8d). "
            "For any other ResNet, name a timm model."
        )
    return found | {"conv1.weight": found["conv1.weight"].flip(1)}  # theirs takes BGR


class ResNetLevels(nn.Module):
    def __init__(self, architecture: str, shape: RcnnShape) -> None:
        super().__init__()
        self.names = [f"res{level}" for level in shape.levels]
        stages = [level - 1 for level in shape.levels]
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
        wanted = self.body.state_dict()
        if Path(source.name).is_file():
            published = from_detectron2(Path(source.name), wanted)
        else:
            published = read_tensors(model_file(source, "model.safetensors"))
        if missing := wanted.keys() - published.keys():
            raise ValueError(f"its weights lack {min(missing)}")
        self.body.load_state_dict({name: published[name] for name in wanted})

    def forward(self, pictures: Tensor) -> dict[str, Tensor]:
        levels = self.body(pictures.contiguous(memory_format=torch.channels_last))
        return dict(zip(self.names, levels, strict=True))
