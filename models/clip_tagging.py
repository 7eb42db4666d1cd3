"""Trains C3D to say which words label a clip."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from showtell.models.c3d import C3D
from showtell.models.devices import Compute
from showtell.models.options import C3DShape

LabelledClip = tuple[np.ndarray, list[int]]  # uint8 [16, side, side, 3], and the numbers of its tags


class ClipTagging:
    def __init__(
        self,
        shape: C3DShape,
        tags: int,
        train: Sequence[LabelledClip],
        held_out: Sequence[LabelledClip],
        compute: Compute,
    ) -> None:
        self.tags, self.train, self.held_out, self.compute = tags, train, held_out, compute
        self.c3d = C3D(shape, batch_norm=True)
        self.model = nn.Sequential(self.c3d, nn.Linear(self.c3d.width, tags))

    def __len__(self) -> int:
        return len(self.train)

    def batch(self, indexes: list[int], rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        reach = self.c3d.shape.side // 8
        clips, targets = [], torch.zeros(len(indexes), self.tags)
        for row, index in enumerate(indexes):
            pixels, tags = self.train[index]
            pixels = np.roll(pixels, rng.integers(-reach, reach + 1, 2).tolist(), axis=(1, 2))
            clips.append(pixels[:, :, ::-1] if rng.random() < 0.5 else pixels)
            targets[row, tags] = 1
        return torch.from_numpy(np.stack(clips)), targets

    def losses(self, batch: tuple[Tensor, Tensor]) -> dict[str, Tensor]:
        clips, targets = (part.to(self.compute.device) for part in batch)
        loss = functional.binary_cross_entropy_with_logits(self.model(clips), targets, reduction="sum")
        return {"tags": loss / len(clips)}

    @torch.no_grad()
    def validate(self) -> float | None:
        """The percentage of held-out clips whose k tags are the k that score highest."""
        right = []
        for pixels, tags in self.held_out:
            with self.compute.autocast():
                logits = self.model(torch.tensor(pixels[None], device=self.compute.device))[0]
            right.append(set(logits.topk(len(tags)).indices.tolist()) == set(tags))
        return 100 * float(np.mean(right)) if right else None
