"""An ImageNet ResNet, cut off after the last level in use."""

import json

import safetensors.torch
import timm
import torch
from timm.layers import freeze_batch_norm_2d
from torch import Tensor, nn

from showtell.models.model_files import model_file
from showtell.models.options import Pretrained, RcnnShape

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
ASPECT_RATIOS = (0.5, 1.0, 2.0)


def architecture_of(source: Pretrained) -> str:
    return json.loads(model_file(source, "config.json").read_bytes())["architecture"]


class ResNetLevels(nn.Module):
    def __init__(self, architecture: str, shape: RcnnShape) -> None:
        super().__init__()
        self.names = [f"res{level}" for level in shape.levels]
        stages = [level - 1 for level in shape.levels]
        body = timm.create_model(architecture, features_only=True, out_indices=stages)
        self.body = freeze_batch_norm_2d(body)  # batches are too small for statistics of their own
        self.channels = self.body.feature_info.channels()
        for name, part in self.body.named_children():
            level = int(name.removeprefix("layer")) + 1 if name.startswith("layer") else 1
            part.requires_grad_(level > shape.frozen_levels)
        self.body.to(memory_format=torch.channels_last)

    def load_imagenet(self, source: Pretrained) -> None:
        published = safetensors.torch.load_file(model_file(source, "model.safetensors"))
        self.body.load_state_dict({name: published[name] for name in self.body.state_dict()})

    def forward(self, pictures: Tensor) -> dict[str, Tensor]:
        levels = self.body(pictures.contiguous(memory_format=torch.channels_last))
        return dict(zip(self.names, levels, strict=True))
