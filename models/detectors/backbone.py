"""An ImageNet ResNet, cut off after the last level in use."""

import json
from pathlib import Path

import safetensors.torch
import timm
import torch
from huggingface_hub import hf_hub_download
from torch import Tensor, nn
from torchvision.ops import FrozenBatchNorm2d

from showtell.models.options import Pretrained, RcnnShape

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
ASPECT_RATIOS = (0.5, 1.0, 2.0)


def model_file(source: Pretrained, name: str) -> Path:
    if source.revision is None:
        return Path(source.name) / name
    return Path(hf_hub_download(source.name, name, revision=source.revision))


def architecture_of(source: Pretrained) -> str:
    return json.loads(model_file(source, "config.json").read_bytes())["architecture"]


class ResNetLevels(nn.Module):
    def __init__(self, architecture: str, shape: RcnnShape) -> None:
        super().__init__()
        self.names = [f"res{level}" for level in shape.levels]
        self.body = timm.create_model(
            architecture,
            features_only=True,
            out_indices=[level - 1 for level in shape.levels],
            norm_layer=FrozenBatchNorm2d,  # batches are too small for statistics of their own
        )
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
