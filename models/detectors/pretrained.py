from collections.abc import Sequence

import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModelForObjectDetection

from showtell.models.detectors.boxes import Boxes
from showtell.models.devices import Compute, keep_float32
from showtell.models.model_files import load_pretrained
from showtell.models.options import Pretrained

LONGEST_SIDE = 1333


class TransformersDetector:
    """DETR, or any other transformers detector with a fixed list of classes."""

    def __init__(self, source: Pretrained, short_side: int, compute: Compute) -> None:
        self.compute = compute
        self.processor = load_pretrained(AutoImageProcessor.from_pretrained, source)
        if self.processor.size.get("shortest_edge"):  # other models are built for one size
            self.processor.size = type(self.processor.size)(
                shortest_edge=short_side, longest_edge=LONGEST_SIDE
            )
        model = load_pretrained(AutoModelForObjectDetection.from_pretrained, source, dtype=torch.float32)
        self.model = model.eval().to(compute.device, memory_format=torch.channels_last)
        keep_float32(*(part for name, part in model.named_children() if name == "bbox_predictor"))

    @torch.inference_mode()
    def detect(self, pictures: Sequence[Image.Image], min_score: float) -> list[Boxes]:
        inputs = self.processor(images=list(pictures), return_tensors="pt").to(self.compute.device)
        with self.compute.autocast():
            outputs = self.model(**inputs)
        outputs.logits, outputs.pred_boxes = outputs.logits.float(), outputs.pred_boxes.float()
        sizes = [(picture.height, picture.width) for picture in pictures]
        found = self.processor.post_process_object_detection(outputs, min_score, sizes)
        return [Boxes(*(one[part].cpu().numpy() for part in ("boxes", "labels", "scores"))) for one in found]
