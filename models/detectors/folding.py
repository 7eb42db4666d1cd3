"""A ResNet that does the same sums in fewer passes over memory, on the same weights."""

import copy
from itertools import pairwise
from typing import Any

import torch
from timm.models.resnet import BasicBlock, Bottleneck
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import FrozenBatchNorm2d

from showtell.models.detectors.backbone import ResNetLevels

# All blocks share their code, and each size of block needs its own compiled form. torch allows 8.
COMPILED_FORMS = 64


class FoldedConv(nn.Module):
    """A convolution and its frozen norm as one.

    Apart, the norm takes two more passes over the features, and turns bfloat16 ones back into float32.
    """

    def __init__(self, conv: nn.Conv2d, norm: FrozenBatchNorm2d) -> None:
        super().__init__()
        self.conv, self.norm = conv, norm

    def forward(self, x: Tensor) -> Tensor:
        conv, norm = self.conv, self.norm
        scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
        weight, bias = conv.weight * scale[:, None, None, None], norm.bias - norm.running_mean * scale
        return functional.conv2d(x, weight, bias, conv.stride, conv.padding, conv.dilation, conv.groups)


class CompiledBlock(nn.Module):
    """One block at a time and for any size of picture, so that ResNeXt-101's 33 blocks compile as 8."""

    def __init__(self, block: nn.Module) -> None:
        super().__init__()
        self.block = torch.compile(block, dynamic=True)

    def forward(self, x: Tensor) -> Tensor:
        # Without Triton or a C compiler, torch warns and runs the block as it is.
        with torch._dynamo.config.patch(recompile_limit=COMPILED_FORMS, suppress_errors=True):
            return self.block(x)


def folded(resnet: ResNetLevels, compiled: bool) -> ResNetLevels:
    """A twin that holds no state of its own: training it trains `resnet`."""
    # What `deepcopy` finds here, it takes in place of a copy.
    given: dict[int, Any] = {id(weight): weight for weight in resnet.parameters()}
    given |= {id(part): part for part in resnet.modules() if isinstance(part, FrozenBatchNorm2d)}
    for parent in resnet.modules():
        # In other networks, neighbours in a module's list need not be neighbours in its sums.
        if isinstance(parent, BasicBlock | Bottleneck | nn.Sequential) or parent is resnet.body:
            for conv, norm in pairwise(parent.children()):
                if type(conv) is nn.Conv2d and conv.bias is None and type(norm) is FrozenBatchNorm2d:
                    given |= {id(conv): FoldedConv(conv, norm), id(norm): nn.Identity()}
    twin = copy.deepcopy(resnet, given)
    for name, part in list(twin.named_modules()):
        if compiled and isinstance(part, BasicBlock | Bottleneck):
            twin.set_submodule(name, CompiledBlock(part))
    return twin
