from collections.abc import Iterable

import numpy as np
import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModel

from showtell.models.devices import Compute
from showtell.models.inference import for_inference
from showtell.models.model_files import load_pretrained
from showtell.models.options import Pretrained


def square(picture: Image.Image, side: int) -> Image.Image:
    """Squeezed and not cropped, which would lose half of a phone's picture."""
    return picture.resize((side, side), Image.Resampling.BICUBIC)


class ImageEncoder:
    """One vector for a whole picture, from a frozen transformers model."""

    def __init__(self, source: Pretrained, side: int, compute: Compute) -> None:
        self.side, self.compute = side, compute
        self.processor = load_pretrained(AutoImageProcessor.from_pretrained, source)
        model = load_pretrained(AutoModel.from_pretrained, source, dtype=torch.float32)
        self.model = getattr(model, "vision_model", model)  # CLIP has two towers
        for_inference(self.model, compute)

    @torch.inference_mode()
    def encode(self, pictures: Iterable[Image.Image]) -> np.ndarray:
        squares = [square(picture, self.side) for picture in pictures]
        inputs = self.processor(squares, do_resize=False, do_center_crop=False, return_tensors="pt")
        with self.compute.autocast():
            states = self.model(inputs["pixel_values"].to(self.compute.device)).last_hidden_state
        # Not the model's pooler: many checkpoints lack its weights.
        vectors = states[:, 0] if states.ndim == 3 else states.mean((2, 3))
        return vectors.float().cpu().numpy()
