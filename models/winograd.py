"""A 3x3x3 convolution with half the products, by Winograd's method F(4, 3) along time.

A run of 4 output frames takes 6 convolutions in 2D, in place of 12. One small matrix mixes the frames
before them, and another after them.
"""

import numpy as np
import torch
from numpy.polynomial.polynomial import polyfromroots
from torch import Tensor, nn

RUN = 4
# Where the polynomials are evaluated, besides at infinity. With these, bfloat16 holds both matrices exactly.
POINTS = np.array([0, 1, -1, 0.5, -2])


def powers(count: int) -> Tensor:
    """[6, count]: evaluates a polynomial at each point. At infinity, that is its last term."""
    return torch.tensor(np.vstack([np.vander(POINTS, count, increasing=True), np.eye(count)[-1]])).float()


def transforms() -> tuple[Tensor, Tensor, Tensor]:
    """For a run's input frames [6, 6], for the kernel's 3 frames [6, 3], and for the products [4, 6]."""
    others = [np.delete(POINTS, place) for place in range(len(POINTS))]
    inputs = [*(np.append(polyfromroots(rest), 0) for rest in others), polyfromroots(POINTS)]
    divisors = [*(np.prod(point - rest) for point, rest in zip(POINTS, others, strict=True)), 1]
    return (
        torch.tensor(np.array(inputs)).float(),
        powers(3) / torch.tensor(divisors).float()[:, None],
        powers(RUN).T,
    )


class WinogradConv(nn.Module):
    before: Tensor
    after: Tensor

    def __init__(self, conv: nn.Conv3d, frames: int) -> None:
        """Stands for a frozen `conv` with a padding of 1, on clips whose `frames` are a multiple of 4."""
        super().__init__()
        for_inputs, for_kernel, for_products = transforms()
        self.convs = nn.ModuleList()
        for kernel in torch.einsum("pt,oithw->poihw", for_kernel, conv.weight.detach()):
            flat = nn.Conv2d(conv.in_channels, conv.out_channels, 3, padding=1, bias=False, device="meta")
            flat.weight = nn.Parameter(kernel.contiguous(memory_format=torch.channels_last))
            self.convs.append(flat)
        # The product at the point 1 reaches every frame unchanged.
        self.convs[1].register_parameter("bias", conv.bias)  # type: ignore[arg-type]

        runs = frames // RUN
        before, after = (
            torch.zeros(len(self.convs), runs, frames + 2),
            torch.zeros(runs, RUN, len(self.convs), runs),
        )
        for run in range(runs):
            before[:, run, run * RUN : (run + 1) * RUN + 2] = for_inputs
            after[run, :, :, run] = for_products
        self.register_buffer("before", before.flatten(0, 1)[:, 1:-1].contiguous())  # the padding adds nothing
        self.register_buffer("after", after.view(frames, -1))

    def forward(self, x: Tensor) -> Tensor:
        """[clips, channels, frames, height, width], best with the channels last in memory."""
        clips, channels, frames, height, width = x.shape
        by_frame = x.permute(2, 0, 3, 4, 1).flatten(1)
        mixed = (self.before.to(x.dtype) @ by_frame).view(len(self.convs), -1, height, width, channels)
        products = [conv(part) for conv, part in zip(self.convs, mixed.permute(0, 1, 4, 2, 3), strict=True)]
        stacked = torch.cat([product.permute(0, 2, 3, 1) for product in products])
        y = self.after.to(x.dtype) @ stacked.view(len(self.before), -1)
        return y.view(frames, clips, height, width, -1).permute(1, 4, 0, 2, 3)
