"""Times the training of the `paper` preset's COBE beside a plain float32 torchvision loop.

Run: python -m tests.benchmarks.cobe_speed [--device cuda] [--batch N] [--side PIXELS] [--steps N] [--check]

Both train a ResNeXt-101 FPN from random weights, with the same frozen layers and numbers of proposals and
regions, on 4:3 pictures of noise. The plain loop has a classifier, and its batch lies ready on the device.
showtell's is the real loop, from JPEG bytes to the optimiser.

On a CPU the figures are per second of CPU time, so set OMP_NUM_THREADS=1. On a GPU they are by the clock.
--check times nothing: it compares the compiled path's losses and gradients with torchvision's, on a CPU.
"""

import argparse
import io
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.ops import FrozenBatchNorm2d

from showtell.assets.settings.file import validate
from showtell.models.cobe.detector import CobeDetector
from showtell.models.cobe.metrics import Frame, Thing
from showtell.models.cobe.task import CobeTask
from showtell.models.detectors.backbone import DETECTRON2_ARCHITECTURE
from showtell.models.detectors.fast_sampling import FastSampler
from showtell.models.detectors.torchvision_rcnn import sample_regions
from showtell.models.devices import Compute, choose_compute
from showtell.models.training import train
from tests.models.detectors.test_fast_sampling import losses_and_gradients, small_network, with_random_norms

CLASSES, BOXES_EACH, WORD_WIDTH = 154, 2, 1280  # as in the paper's training set, with CTRL
RATE = 1e-6  # so that random weights do not diverge, which would change the work


class Noise:
    def __init__(self, side, count):
        rng, size = np.random.default_rng(0), np.array([side * 4 // 3, side])
        self.jpeg, self.frames = io.BytesIO(), []
        Image.fromarray(rng.integers(256, size=(*size[::-1], 3), dtype=np.uint8)).save(self.jpeg, "jpeg")
        for key in range(count):
            starts, sides = rng.uniform(0.05, 0.5, (2, BOXES_EACH, 2)) * size
            boxes = np.hstack([starts, starts + sides]).tolist()
            things = [Thing(str(rng.integers(CLASSES)), box, []) for box in boxes]
            self.frames.append(Frame(str(key), *size.tolist(), things, None))

    def picture(self, frame):
        return Image.open(io.BytesIO(self.jpeg.getvalue())).convert("RGB")

    def words(self, frame):
        return np.random.default_rng(int(frame.key)).normal(size=(BOXES_EACH, WORD_WIDTH)).astype(np.float32)


class Stopwatch:
    """Times `steps` steps after a warm-up, which takes in the compiling."""

    def __init__(self, device, steps):
        self.device, self.steps, self.warm_up, self.marks = device, steps, 1 + steps // 5, []

    def mark(self):
        if self.device != "cpu":
            torch.cuda.synchronize(self.device)
        self.marks.append(time.process_time() if self.device == "cpu" else time.perf_counter())

    def track(self, items, count=None):
        for step, item in enumerate(items):
            if step in (self.warm_up, self.warm_up + self.steps):
                self.mark()
            if len(self.marks) == 2:
                raise Timed(self.steps / (self.marks[1] - self.marks[0]))
            yield item


class Timed(Exception):
    """Ends a loop before its validation, with its steps a second."""


def plain_loop(data, batch, device, track):
    backbone = resnet_fpn_backbone(
        backbone_name="resnext101_32x8d", weights=None, norm_layer=FrozenBatchNorm2d
    )
    frames = data.frames[:batch]
    model = FasterRCNN(backbone, CLASSES + 1, min_size=frames[0].height)
    model = with_random_norms(model).to(device).train()
    optimizer = torch.optim.SGD([p for p in model.parameters() if p.requires_grad], RATE, momentum=0.9)
    pictures = [torch.tensor(np.array(data.picture(f)), device=device).permute(2, 0, 1) / 255 for f in frames]
    targets = [
        {
            "boxes": torch.tensor([thing.box for thing in frame.things], device=device),
            "labels": torch.tensor([int(thing.noun) + 1 for thing in frame.things], device=device),
        }
        for frame in frames
    ]
    for _ in track(range(10**6)):
        optimizer.zero_grad()
        sum(model(pictures, targets).values()).backward()
        optimizer.step()


def showtell_loop(data, batch, compute, sampler, track):
    settings = validate({"preset": "paper"} | {f"epic.{n}": n for n in ("boxes", "images", "nouns")}).cobe
    shape = settings.network.model_dump() | {"short_sides": [data.frames[0].height]}
    card = {"architecture": DETECTRON2_ARCHITECTURE, "shape": shape, "head": settings.head.model_dump()}
    with (
        tempfile.TemporaryDirectory() as scratch
    ):  # training reads stored vectors, and needs only their width
        (words := Path(scratch) / "words.txt").write_text("a" + " 0" * WORD_WIDTH)
        detector = CobeDetector(card | {"language_model": {"name": str(words)}}, compute)
    task = CobeTask(detector, data.frames, [], data, [])
    with_random_norms(task.model)
    task.sample = sampler(task.model.rcnn)
    changes = {"batch_size": batch, "learning_rate": RATE, "epochs": 1000}
    train(task, settings.training.model_copy(update=changes), compute, track)


def steps_per_second(loop, device, steps):
    torch.manual_seed(0)
    try:
        loop(Stopwatch(device, steps).track)
    except Timed as timed:
        return timed.args[0]


def check():
    network = small_network(DETECTRON2_ARCHITECTURE)
    fast = FastSampler(network.rcnn, compiled=True)
    for first_size in [(50, 70), (90, 101), (130, 75)]:
        sizes = [first_size, (64, 41), (30, 30)]
        expected = losses_and_gradients(network, partial(sample_regions, network.rcnn), sizes)
        gaps = [
            max(((own[name] - theirs[name]).norm() / theirs[name].norm()).item() for name in theirs)
            for own, theirs in zip(losses_and_gradients(network, fast, sizes), expected, strict=True)
        ]
        forms = torch._dynamo.utils.counters["stats"]["unique_graphs"]
        print(f"{first_size}: losses within {gaps[0]:.0e}, gradients within {gaps[1]:.0e}; {forms} forms")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--batch", type=int, help="1 on a CPU and 16 on a GPU")
    parser.add_argument("--side", type=int, help="the short one: 192 on a CPU and 600 on a GPU")
    parser.add_argument("--steps", type=int, help="2 on a CPU and 50 on a GPU")
    parser.add_argument("--check", action="store_true")
    given = parser.parse_args()
    if given.check:
        return check()

    best = choose_compute(given.device, "auto")
    device, usual = best.device, (1, 192, 2) if best.device == "cpu" else (16, 600, 50)
    batch, side, steps = given.batch or usual[0], given.side or usual[1], given.steps or usual[2]
    data = Noise(side, max(1024, batch))
    ours = partial(showtell_loop, data, batch)
    loops = {
        "torchvision, float32": partial(plain_loop, data, batch, device),
        "showtell, the CPU's path, float32": partial(
            ours, Compute(device), lambda rcnn: partial(sample_regions, rcnn)
        ),
        f"showtell, the GPU's path, {best.precision}": partial(
            ours, best, partial(FastSampler, compiled=False)
        ),
    }
    if device != "cpu":
        loops["the same, compiled: the default"] = partial(ours, best, partial(FastSampler, compiled=True))
    print(f"batch {batch}, {side} px, on {'cpu' if device == 'cpu' else torch.cuda.get_device_name(device)}")
    speeds = []
    for name, loop in loops.items():
        speeds.append(batch * steps_per_second(loop, device, steps))
        print(f"{name}: {speeds[-1]:.3g} images/s, {speeds[-1] / speeds[0]:.2f}x", flush=True)


if __name__ == "__main__":
    main()
