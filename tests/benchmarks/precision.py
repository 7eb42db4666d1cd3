"""How far bfloat16 strays from float32. Run: python -m tests.benchmarks.precision PHOTOS"""

import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torchvision.ops import box_iou

from showtell.assets.settings.schema import Settings
from showtell.models.detectors.pretrained import TransformersDetector
from showtell.models.devices import Compute
from showtell.models.image_encoder import ImageEncoder
from showtell.models.options import Pretrained


def main():
    pictures = [Image.open(path).convert("RGB") for path in sorted(Path(sys.argv[1]).rglob("*.jpg"))[:3]]
    settings, vectors, boxes = Settings(), [], []
    for compute in (Compute("cpu", "float32"), Compute("cpu", "bfloat16")):
        encoder = ImageEncoder(Pretrained(name=settings.frame_features.model), 224, compute)
        vectors.append(torch.tensor(encoder.encode(pictures)))
        detector = TransformersDetector(Pretrained(name=settings.detector.model), 480, compute)
        boxes.append([detector.detect([picture], min_score=0)[0] for picture in pictures])
    ious, gaps = [], []
    for exact, rounded in zip(*boxes, strict=True):
        sure = exact.scores >= settings.pseudo_boxes.threshold
        ious += (
            box_iou(torch.tensor(exact.corners[sure]), torch.tensor(rounded.corners[sure])).diag().tolist()
        )
        gaps += np.abs(exact.scores - rounded.scores)[sure].tolist()
    print(f"frame features: least cosine {torch.cosine_similarity(*vectors).min():.5f}")
    print(f"{len(ious)} boxes: least IoU {min(ious):.3f}, greatest change of score {max(gaps):.3f}")


if __name__ == "__main__":
    main()
