"""Changes that make a frozen network faster, in place. It cannot be trained or saved afterwards."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_weights

from showtell.models.devices import Compute

FROZEN_NORM_EPSILON = 1e-5  # transformers' frozen norms keep it in their code


def for_inference(model: nn.Module, compute: Compute) -> None:
    """Casts the weights that `compute.autocast()` would cast anew for every batch."""
    model.eval().requires_grad_(False).to(compute.device)
    for layer in model.modules():
        if isinstance(layer, nn.Linear | nn.Conv2d | nn.Conv3d):
            layer.to(getattr(torch, compute.precision))
    prefer_onednn(model)


def fold_frozen_norms(resnet: nn.Module) -> None:
    """For timm's ResNets, in which a norm that is listed after a convolution is also run after it."""
    for parent in list(resnet.modules()):
        for (_, conv), (name, norm) in pairwise(list(parent.named_children())):
            if type(conv) is nn.Conv2d and type(norm).__name__.endswith("FrozenBatchNorm2d"):
                mean, variance, scale, shift = map(
                    norm.get_buffer, ("running_mean", "running_var", "weight", "bias")
                )
                conv.weight, conv.bias = fuse_conv_bn_weights(
                    conv.weight, conv.bias, mean, variance, FROZEN_NORM_EPSILON, scale, shift
                )
                parent.set_submodule(name, nn.Identity())


def prefer_onednn(model: nn.Module) -> None:
    """In float32, torch gives linear layers and some convolutions to MKL, which is half as fast on AMD."""
    if not (
        torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    ):
        return
    faster: dict[type, type] = {nn.Linear: OneDnnLinear, nn.Conv2d: OneDnnConv2d, nn.Conv3d: OneDnnConv3d}
    for layer in model.modules():
        is_plain = getattr(layer, "padding_mode", "zeros") == "zeros"
        if type(layer) in faster and is_plain and not isinstance(getattr(layer, "padding", 0), str):
            layer.__class__ = faster[type(layer)]


def in_float32_on_cpu(x: Tensor) -> bool:
    return x.is_cpu and x.dtype == torch.float32 and x.numel() > 0 and not torch.is_autocast_enabled("cpu")


class OneDnnLinear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        if not in_float32_on_cpu(x):
            return super().forward(x)
        return torch.ops.mkldnn._linear_pointwise(x, self.weight, self.bias, "none", [], "")


class OneDnnConv(nn.modules.conv._ConvNd):
    def forward(self, x: Tensor) -> Tensor:
        if not in_float32_on_cpu(x):
            return self._conv_forward(x, self.weight, self.bias)
        return torch.mkldnn_convolution(
            x, self.weight, self.bias, tuple(map(int, self.padding)), self.stride, self.dilation, self.groups
        )


class OneDnnConv2d(OneDnnConv, nn.Conv2d): ...


class OneDnnConv3d(OneDnnConv, nn.Conv3d): ...
