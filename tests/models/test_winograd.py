import pytest
import torch
from torch import nn

from showtell.models.winograd import WinogradConv


@pytest.mark.parametrize("clips, frames", [(1, 4), (3, 16)])
def test_it_gives_the_plain_convolution(clips, frames):
    conv, x = nn.Conv3d(5, 7, 3, padding=1), torch.randn(clips, 5, frames, 6, 9)
    fast = WinogradConv(conv, frames)
    torch.testing.assert_close(fast(x), conv(x), atol=1e-4, rtol=0)
    assert all(torch.equal(matrix.bfloat16().float(), matrix) for matrix in (fast.before, fast.after))
