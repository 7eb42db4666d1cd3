"""A Hugging Face classifier of whole pictures or clips."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from transformers import (
    MODEL_FOR_VIDEO_CLASSIFICATION_MAPPING,
    AutoConfig,
    AutoImageProcessor,
    AutoModelForImageClassification,
    AutoModelForVideoClassification,
    AutoProcessor,
)

from showtell.models.devices import Compute
from showtell.models.model_files import load_pretrained
from showtell.models.options import Pretrained


class Classifier:
    def __init__(self, source: Pretrained, compute: Compute) -> None:
        config = load_pretrained(AutoConfig.from_pretrained, source)
        self.compute, self.is_video = compute, type(config) in MODEL_FOR_VIDEO_CLASSIFICATION_MAPPING
        kind = AutoModelForVideoClassification if self.is_video else AutoModelForImageClassification
        model, loaded = load_pretrained(
            kind.from_pretrained, source, dtype=torch.float32, output_loading_info=True
        )
        if loaded["missing_keys"]:  # transformers would go on with a random classifier
            raise ValueError(f"it is no classifier: its weights lack {min(loaded['missing_keys'])}")
        self.model = model.eval().to(compute.device)
        processor = AutoProcessor if self.is_video else AutoImageProcessor
        self.processor = load_pretrained(processor.from_pretrained, source)
        self.labels: list[str] = [config.id2label[index] for index in range(config.num_labels)]
        # The pictures that it takes at once.
        self.frames: int = getattr(config, "num_frames", 0) or getattr(config, "frames_per_clip", 1)

    @torch.inference_mode()
    def classify(self, clip: Sequence[Image.Image]) -> np.ndarray:
        """[labels]: probabilities. `clip` holds `frames` pictures."""
        if len(clip) != self.frames:
            raise ValueError(f"This classifier takes clips of {self.frames} pictures, not {len(clip)}.")
        inputs = self.processor(list(clip), return_tensors="pt").to(self.compute.device)
        with self.compute.autocast():
            return self.model(**inputs).logits[0].float().softmax(0).cpu().numpy()
