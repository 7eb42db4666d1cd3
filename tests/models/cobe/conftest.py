import pytest
import torch

from showtell.models.cobe.detector import CobeDetector
from showtell.models.devices import Compute

SHAPE = {"levels": [2], "channels": 8, "head_width": 16, "pooled_side": 2, "short_sides": [32]}


@pytest.fixture
def tiny_cobe(tmp_path):
    """Makes an untrained detector, whose words have two numbers each."""

    def make(**head):
        (tmp_path / "words.txt").write_text("egg 1 0\npan 0 1\n")
        card = {"architecture": "resnet18", "shape": SHAPE, "head": {"width": 8} | head}
        torch.manual_seed(0)
        return CobeDetector(card | {"language_model": {"name": str(tmp_path / "words.txt")}}, Compute())

    return make
