from typing import get_args

import pytest
import torch

from showtell.models.grounding.paper.network import Examples, GroundingNetwork
from showtell.models.options import GroundingShape, PaperVariant


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.fixture(params=get_args(PaperVariant))
def variant(request):
    return request.param


@pytest.fixture
def small():
    """Makes a network of 16 clips, for words 5 wide in 4 classes."""

    def make(variant="paper", video_width=6, **changes):
        sizes = {"clips": 16, "width": 32, "blocks": 1, "queue_size": 8, "dropout": 0, "feature_noise": 0}
        return GroundingNetwork(variant, GroundingShape(**sizes | changes), video_width, 5, 4)

    return make


@pytest.fixture
def examples():
    """Makes a batch for those networks, from the lengths of its queries."""

    def make(*lengths, video_width=6):
        count, longest = len(lengths), max(lengths)
        present = torch.arange(longest) < torch.tensor(lengths)[:, None]
        video, words = torch.randn(count, 17, video_width), torch.randn(count, longest, 5)
        word_ids, spans = torch.randint(1, 4, present.shape) * present, (16 * torch.rand(count, 2)).sort()[0]
        return Examples(video, words, present, word_ids, spans, torch.randperm(100)[:count])

    return make
