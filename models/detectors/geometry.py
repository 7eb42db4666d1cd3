"""Where anchors lie and where regions are sampled, for torchvision's Faster R-CNN.

torchvision and detectron2 differ in both by up to half a cell, so heads keep the geometry they learned in.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.ops import MultiScaleRoIAlign, roi_align
from torchvision.ops.poolers import LevelMapper

from showtell.models.detectors.backbone import ASPECT_RATIOS


class Detectron2Anchors(AnchorGenerator):
    """Not rounded to pixels, and a whole stride apart even where it does not divide the picture."""

    def __init__(self, sizes: Sequence[Sequence[float]], levels: Sequence[int]) -> None:
        super().__init__(sizes, (ASPECT_RATIOS,) * len(sizes))
        self.levels = levels

    def generate_anchors(self, scales: Sequence[float], aspect_ratios: Sequence[float]) -> Tensor:
        halves = torch.tensor([[s / r**0.5, s * r**0.5] for s in scales for r in aspect_ratios]) / 2
        return torch.cat([-halves, halves], 1)

    def grid_anchors(self, grid_sizes: Sequence[Sequence[int]], strides: object) -> list[Tensor]:
        return super().grid_anchors(grid_sizes, [[2**level] * 2 for level in self.levels])


class RegionPool(MultiScaleRoIAlign):
    """Each region's features, from the level that suits its size.

    torchvision would guess the levels' strides from the first batch, and wrongly if that is much padded.
    """

    def __init__(self, names: Sequence[str], levels: Sequence[int], side: int, like_detectron2: bool) -> None:
        # detectron2 takes a cell's centre for its place, and samples as densely as the region has cells.
        super().__init__(list(names), side, sampling_ratio=0 if like_detectron2 else 2)
        self.levels, self.aligned = levels, like_detectron2
        self.choose_level = LevelMapper(levels[0], levels[-1], eps=1e-8 if like_detectron2 else 1e-6)

    def forward(self, features: dict[str, Tensor], regions: list[Tensor], sizes: object = None) -> Tensor:
        """Float32 [regions, channels, side, side], in the order given."""
        numbered = torch.cat([torch.nn.functional.pad(own, (1, 0), value=n) for n, own in enumerate(regions)])
        chosen = self.choose_level([numbered[:, 1:]])
        rows = [(chosen == place).nonzero()[:, 0] for place in range(len(self.levels))]
        pooled = [
            roi_align(
                features[name].float(),
                numbered[own],
                self.output_size,
                1 / 2**level,
                self.sampling_ratio,
                self.aligned,
            )
            for name, level, own in zip(self.featmap_names, self.levels, rows, strict=True)
        ]
        return torch.cat(pooled).index_select(0, torch.cat(rows).argsort())
