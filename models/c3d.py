"""C3D (Tran et al., 2015) up to fc6, the layer that serves as a clip's feature."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval, fuse_linear_bn_eval

from showtell.models.checkpoints import unpack
from showtell.models.devices import Compute
from showtell.models.inference import for_inference
from showtell.models.model_files import read_tensors
from showtell.models.options import C3DShape
from showtell.models.winograd import WinogradConv

# Each convolution's channels, as a multiple of the first's, and the max pool after it, if any.
LAYERS = {
    "conv1a": (1, (1, 2, 2)),
    "conv2a": (2, (2, 2, 2)),
    "conv3a": (4, None),
    "conv3b": (4, (2, 2, 2)),
    "conv4a": (8, None),
    "conv4b": (8, (2, 2, 2)),
    "conv5a": (8, None),
    "conv5b": (8, (2, 2, 2)),
}
# The layers that Winograd's method speeds up on a CPU, unless they are narrow, and the frames of each.
WINOGRAD_FRAMES = {"conv2a": 16, "conv3a": 8, "conv3b": 8, "conv4a": 4, "conv4b": 4}
WINOGRAD_LEAST_CHANNELS = 64
SPORTS1M_MEAN = (104.0, 117.0, 128.0)  # RGB, of 255
# Clips on a GPU. Compiling takes some tens of seconds, which a smaller run would not win back.
COMPILE_AFTER = 100_000


def convolve(conv: nn.Module, x: Tensor) -> Tensor:
    # In bfloat16, oneDNN 3.7 gives the weights' gradient from stray memory if x has under 3 frames.
    if x.is_cpu and x.shape[2] < 3 and torch.is_grad_enabled():
        with torch.autocast("cpu", enabled=False):
            return conv(x.float())
    return conv(x)


def max_pool(x: Tensor, size: tuple[int, int, int]) -> Tensor:
    if torch.is_grad_enabled() or not x.is_cpu:
        return functional.max_pool3d(x, size)
    # torch's own also writes where each maximum lay, which takes a tenth of the network's time.
    for axis, length in enumerate(size, 2):
        x = reduce(torch.maximum, x.unfold(axis, length, length).unbind(-1))
    return x


class C3D(nn.Module):
    mean: Tensor

    def __init__(self, shape: C3DShape, batch_norm: bool = False) -> None:
        """`batch_norm` is for training from nothing; `fold_norms` then gives the plain network."""
        super().__init__()
        self.shape, self.width = shape, 64 * shape.width
        self.convs, self.norms = nn.ModuleDict(), nn.ModuleDict()
        channels = 3
        for name, (multiple, _) in LAYERS.items():
            self.convs[name] = nn.Conv3d(channels, shape.width * multiple, 3, padding=1)
            channels = shape.width * multiple
            # With no learned scale a norm keeps the order of values, so it may follow the pool.
            self.norms[name] = nn.BatchNorm3d(channels, affine=False) if batch_norm else nn.Identity()
        last_side = shape.side // 32 + 1
        self.fc6 = nn.Linear(channels * last_side**2, self.width)
        self.norms["fc6"] = nn.BatchNorm1d(self.width) if batch_norm else nn.Identity()
        self.register_buffer("mean", torch.tensor(SPORTS1M_MEAN))
        self.convs.to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]

    @classmethod
    def load(cls, checkpoint: bytes) -> Self:
        weights, card = unpack(checkpoint)
        model = cls(C3DShape(**card["shape"]))
        model.load_state_dict(weights)
        return model.eval()

    def forward(self, clips: Tensor) -> Tensor:
        """uint8 RGB clips [batch, 16, side, side, 3] to fc6 after its ReLU [batch, width]."""
        x = clips - self.mean
        if self.shape.still_fade:
            x = x - self.shape.still_fade * x.mean(1, keepdim=True)
        x = x.permute(0, 4, 1, 2, 3).to(self.fc6.weight.dtype)
        for name, (_, pool) in LAYERS.items():
            x = convolve(self.convs[name], x)
            if pool:
                x = (
                    functional.max_pool3d(x, pool, padding=(0, 1, 1))
                    if name == "conv5b"
                    else max_pool(x, pool)
                )
            x = self.norms[name](x).relu()  # after the pool: the same result on an eighth of the values
        return self.norms["fc6"](self.fc6(x.flatten(1))).relu()

    def fold_norms(self) -> None:
        for name in LAYERS:
            self.convs[name] = fuse_conv_bn_eval(self.convs[name], self.norms[name])  # type: ignore
        self.fc6 = fuse_linear_bn_eval(self.fc6, self.norms["fc6"])  # type: ignore[arg-type]
        self.norms = nn.ModuleDict({name: nn.Identity() for name in self.norms})


class ClipEncoder:
    """Takes a network over, to give features as fast as the device allows."""

    def __init__(self, c3d: C3D, compute: Compute, compile_after: int | None = None) -> None:
        """By default it is compiled on a GPU alone: on a CPU the convolutions take nearly all the time."""
        self.c3d, self.compute, self.clips_seen = c3d, compute, 0
        self.on_gpu = compute.device != "cpu"
        for name, frames in WINOGRAD_FRAMES.items():
            conv = c3d.convs[name]
            if (
                not self.on_gpu
                and isinstance(conv, nn.Conv3d)
                and conv.in_channels >= WINOGRAD_LEAST_CHANNELS
            ):
                c3d.convs[name] = WinogradConv(conv, frames)
        for_inference(c3d, compute)
        self.compile_after = COMPILE_AFTER if compile_after is None and self.on_gpu else compile_after
        self.compiled: Callable[[Tensor], Tensor] | None = None

    @torch.inference_mode()
    def encode(self, clips: Sequence[np.ndarray]) -> np.ndarray:
        """uint8 RGB clips [16, side, side, 3] to float32 [clips, width]."""
        batch = torch.empty((len(clips), *clips[0].shape), dtype=torch.uint8, pin_memory=self.on_gpu)
        np.stack(clips, out=batch.numpy())
        # Not under autocast, which on a CPU would turn each layer's output to float32 to pool it.
        return self.run(batch.to(self.compute.device, non_blocking=True)).float().cpu().numpy()

    def run(self, batch: Tensor) -> Tensor:
        is_due = self.compile_after is not None and self.clips_seen >= self.compile_after
        self.clips_seen += len(batch)
        if not is_due:
            return self.c3d(batch)
        if self.compiled is None:
            self.compiled = torch.compile(self.c3d)  # at the second size of batch once more, for any size
        with torch._dynamo.config.patch(suppress_errors=True):  # without Triton, it runs as it is
            return self.compiled(batch)


def read_published(path: Path) -> C3D:
    """Reads mmaction2's layout, plain or fine-tuned, or that of c3d.pickle. Runs no code from the file."""
    saved = read_tensors(path)
    if isinstance(saved, Mapping):
        saved = saved.get("state_dict", saved)
    if not isinstance(saved, Mapping):
        raise ValueError("it holds no state dict")
    tensors = {str(k).removeprefix("backbone."): v for k, v in saved.items() if isinstance(v, Tensor)}

    if "conv1.weight" in tensors:  # c3d.pickle, which takes pixels with no mean taken off
        theirs = {name: {"conv1a": "conv1", "conv2a": "conv2"}.get(name, name) for name in LAYERS}
        state = {"mean": torch.zeros(3)}
    else:
        theirs = {name: f"{name}.conv" for name in LAYERS}
        state = {"mean": torch.tensor(SPORTS1M_MEAN)}
    for ours, layer in [*((f"convs.{name}", theirs[name]) for name in LAYERS), ("fc6", "fc6")]:
        for part in ("weight", "bias"):
            if f"{layer}.{part}" not in tensors:
                raise ValueError(f"it has no {layer}.{part}")
            state[f"{ours}.{part}"] = tensors[f"{layer}.{part}"]

    model = C3D(C3DShape(width=len(state["convs.conv1a.bias"])))
    model.load_state_dict(state)
    return model.eval()
