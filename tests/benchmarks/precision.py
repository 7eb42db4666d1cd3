"""How far bfloat16 strays from float32. Run: python -m tests.benchmarks.precision [PART]..."""

import argparse
import contextlib
import io
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from torchvision.ops import box_convert

from showtell.assets.settings.schema import Settings
from showtell.assets.videos.decode import clips
from showtell.assets.videos.probe import probe
from showtell.models.batching import Batcher
from showtell.models.c3d import ClipEncoder, read_published
from showtell.models.detectors.pretrained import TransformersDetector
from showtell.models.devices import Compute, choose_compute
from showtell.models.image_encoder import ImageEncoder
from showtell.models.options import Pretrained
from tests.benchmarks.inputs import DATA, c3d_weights, transcribed

SETTINGS = Settings()
DEVICE = choose_compute("auto", "auto").device
COMPUTES = [Compute(DEVICE, "float32"), Compute(DEVICE, "bfloat16")]


def each(network, compute, items):
    return [result for _, result in Batcher(network, compute, 1, 1).map(items)]


def read_photos(paths):
    return (Image.open(path).convert("RGB") for path in paths)


def coco_map(truth, found):
    """In percent: the mean over IoUs from 0.5 to 0.95, and at 0.5. DETR numbers its classes as COCO does."""
    results = [
        {"image_id": photo, "category_id": label, "score": score, "bbox": box}
        for photo, boxes in zip(truth.imgs, found, strict=True)
        for label, score, box in zip(
            boxes.labels.tolist(),
            boxes.scores.tolist(),
            box_convert(torch.tensor(boxes.corners), "xyxy", "xywh").tolist(),
            strict=True,
        )
    ]
    with contextlib.redirect_stdout(io.StringIO()):
        evaluation = COCOeval(truth, truth.loadRes(results), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return 100 * evaluation.stats[:2]


def detector(_):
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(DATA / "photos/instances.json")
    paths, scores = [DATA / "photos/images" / photo["file_name"] for photo in truth.imgs.values()], []
    for compute in COMPUTES:
        model = TransformersDetector(
            Pretrained(name=SETTINGS.detector.model), SETTINGS.detector.short_side, compute
        )
        found = each(lambda batch, model=model: model.detect(batch, -1), compute, read_photos(paths))
        scores.append(np.concatenate([boxes.scores for boxes in found]))  # of every query, so they pair up
        stored = [boxes.where(boxes.scores > SETTINGS.detector.min_score) for boxes in found]
        print(
            "detector, {}: mAP {:.2f}, at IoU 0.5 {:.2f}".format(compute.precision, *coco_map(truth, stored))
        )
    kept, also_kept = (score >= SETTINGS.pseudo_boxes.threshold for score in scores)
    gaps = np.abs(scores[0] - scores[1])[kept | also_kept]
    print(
        f"of {kept.sum()} boxes over the threshold, {(kept & ~also_kept).sum()} are lost and "
        f"{(also_kept & ~kept).sum()} gained; scores change by {gaps.mean():.4f} on average, "
        f"{gaps.max():.3f} at most"
    )


def print_cosines(name, exact, rounded):
    exact, rounded = torch.tensor(np.stack(exact)), torch.tensor(np.stack(rounded))
    # Features after a ReLU are all much alike, which flatters a cosine.
    centre = exact.mean(0)
    plain, centred = (torch.cosine_similarity(exact - c, rounded - c).min() for c in (0, centre))
    print(
        f"{name}, {len(exact)} vectors: least cosine {plain:.5f}, and {centred:.5f} with their mean taken off"
    )


def frame_features(_):
    paths, settings = sorted((DATA / "photos/images").glob("*.jpg"))[:32], SETTINGS.frame_features
    encoders = (ImageEncoder(Pretrained(name=settings.model), settings.side, compute) for compute in COMPUTES)
    print_cosines("frame features", *(each(e.encode, e.compute, read_photos(paths)) for e in encoders))


def c3d(arguments):
    found = (clips(path, probe(path), 30, 112, 16) for path in transcribed())
    pixels = [clip.pixels for video in found for clip in islice(video, 4, 12, 4)]
    weights = arguments.c3d_weights or c3d_weights()
    encoders = (ClipEncoder(read_published(weights), compute) for compute in COMPUTES)
    print_cosines("C3D", *(each(encoder.encode, encoder.compute, pixels) for encoder in encoders))


def main():
    parts = {part.__name__: part for part in (detector, frame_features, c3d)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; by default, all")
    parser.add_argument("--c3d-weights", type=Path, help="a published file; by default, random weights")
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        parts[name](arguments)


if __name__ == "__main__":
    main()
