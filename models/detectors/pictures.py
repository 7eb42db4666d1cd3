"""Pictures and their boxes, scaled for a Faster R-CNN."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor
from torchvision.transforms.functional import pil_to_tensor

from showtell.models.detectors.boxes import Boxes
from showtell.models.devices import Compute

LONGEST_TO_SHORT = 1333 / 800

Example = tuple[Tensor, Tensor, Tensor]  # uint8 [3, height, width], corners [n, 4], labels [n]


def scale_picture(picture: Image.Image, short_side: int) -> tuple[Tensor, Tensor]:
    """The pixels, and the factors [4] by which a box's corners grew."""
    factor = min(short_side / min(picture.size), short_side * LONGEST_TO_SHORT / max(picture.size))
    width, height = (max(1, round(side * factor)) for side in picture.size)
    pixels = pil_to_tensor(picture.resize((width, height), Image.Resampling.BILINEAR))
    return pixels, torch.tensor([width / picture.width, height / picture.height] * 2)


def augment(
    samples: Sequence[tuple[Image.Image, Boxes]], short_sides: Sequence[int], rng: np.random.Generator
) -> list[Example]:
    """Mirrors half of the pictures. A batch shares one scale, which wastes the least on padding."""
    short_side, examples = int(rng.choice(short_sides)), []
    for picture, boxes in samples:
        corners = torch.tensor(boxes.corners)
        if rng.random() < 0.5:
            picture = ImageOps.mirror(picture)
            corners[:, [0, 2]] = picture.width - corners[:, [2, 0]]
        pixels, growth = scale_picture(picture, short_side)
        examples.append((pixels, corners * growth, torch.tensor(boxes.labels)))
    return examples


def on_device(examples: Sequence[Example], device: str) -> list[Example]:
    move = partial(Tensor.to, device=device, non_blocking=True)  # the last step may still be running there
    return [(move(pixels), move(corners), move(labels)) for pixels, corners, labels in examples]


@torch.no_grad()
def run_scaled(
    network: Callable[[list[Tensor]], list[tuple[Tensor, Tensor, Tensor]]],
    pictures: Sequence[Image.Image],
    short_side: int,
    compute: Compute,
) -> list[Boxes]:
    """Runs a network that gives (corners, labels, scores), and maps its boxes back to the pictures."""
    scaled = [scale_picture(picture, short_side) for picture in pictures]
    with compute.autocast():
        found = network([pixels.to(compute.device) for pixels, _ in scaled])
    return [
        Boxes((corners.float().cpu() / growth).numpy(), labels.cpu().numpy(), scores.float().cpu().numpy())
        for (corners, labels, scores), (_, growth) in zip(found, scaled, strict=True)
    ]
