import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

from showtell.assets.fingerprints import latest_commit
from showtell.models.checkpoints import pack
from showtell.models.detectors.boxes import Boxes
from showtell.models.detectors.pictures import augment
from showtell.models.detectors.trained import DetectorTask, TrainedDetector
from showtell.models.devices import Compute
from showtell.models.options import Pretrained, RcnnShape, Schedule
from showtell.models.training import train
from tests.detectors import need_detectron2

SHAPE = {"levels": [3], "frozen_levels": 3, "channels": 32, "head_width": 64, "pooled_side": 3}
SHAPE |= {"anchor_strides": 2.5, "short_sides": [48], "train_proposals": 24, "train_regions": 16}


def backbone():
    return Pretrained(name=RcnnShape().backbone, revision=latest_commit(RcnnShape().backbone))


def shape_picture(colour, rng):
    x, y = int(rng.integers(0, 64)), int(rng.integers(0, 38))
    picture = Image.new("RGB", (96, 64), "grey")
    ImageDraw.Draw(picture).rectangle((x, y, x + 29, y + 23), colour)
    return picture, [x, y, x + 30, y + 24]


def test_boxes_follow_their_pixels_through_scaling_and_mirroring():
    rng = np.random.default_rng(0)
    picture, box = shape_picture("white", rng)
    examples = augment([(picture, Boxes.certain([box], [0]))] * 8, [128], rng)
    assert len({tuple(corners[0].tolist()) for _, corners, _ in examples}) == 2
    for pixels, corners, _ in examples:
        ys, xs = (pixels[0] > 192).nonzero().T
        assert corners[0].tolist() == [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1]


@pytest.fixture(params=["torchvision", "detectron2"])
def engine(request):
    if request.param == "detectron2":
        need_detectron2()
    return request.param


def coloured_boxes(count):
    rng = np.random.default_rng(0)
    drawn = [(*shape_picture(["red", "blue"][n % 2], rng), n % 2) for n in range(count)]
    return [(picture.copy, Boxes.certain([box], [label])) for picture, box, label in drawn]


def test_each_engine_learns_and_survives_saving(engine):
    torch.manual_seed(0)
    card = {"engine": engine, "architecture": "resnet18", "shape": SHAPE, "labels": ["red", "blue"]}
    detector, samples = TrainedDetector(card, Compute()), coloured_boxes(50)
    detector.resnet.load_imagenet(backbone())
    train(DetectorTask(detector, samples[:40], []), Schedule(batch_size=4, warmup_steps=10), Compute())
    loaded = TrainedDetector.load(pack(detector.network, card), Compute())
    assert DetectorTask(loaded, [], samples[40:]).validate() > 85


def test_each_engine_runs_a_whole_pyramid_in_bfloat16(engine):
    shape, compute = SHAPE | {"levels": [2, 3, 4, 5]}, Compute("cpu", "bfloat16")
    card = {"engine": engine, "architecture": "resnet18", "shape": shape, "labels": ["red", "blue"]}
    detector, samples = TrainedDetector(card, compute), coloured_boxes(2)
    detector.resnet.load_imagenet(backbone())
    history = train(DetectorTask(detector, samples, samples[:1]), Schedule(epochs=1), compute)
    [found] = detector.detect([samples[0][0]().resize((72, 48))], min_score=0)
    assert list(history.validation) == [1]
    for numbers in map(torch.tensor, (found.corners, found.scores)):
        assert (numbers != numbers.bfloat16()).any()  # not rounded
