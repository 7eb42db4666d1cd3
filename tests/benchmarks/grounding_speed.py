"""Times the paper's grounding model at TACoS sizes: beside a dense evaluation, and reading from shards.

Run: python -m tests.benchmarks.grounding_speed [--device cuda] [--model msat] [--steps N]

On a CPU the figures are per second of CPU time, so set OMP_NUM_THREADS=1. On a GPU they are by the clock.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from showtell.assets.grounding.dataset import GroundingData
from showtell.assets.settings.file import validate
from showtell.models.devices import Compute, choose_compute
from showtell.models.grounding.paper.proposals import MATCH_FLOOR, MultiStageHead, focal_bce, span_iou
from showtell.models.grounding.paper.targets import NEAR, stage_targets
from showtell.models.grounding.paper.task import PaperTask
from showtell.models.options import Pretrained
from showtell.models.training import train
from tests.projects import run, shards

# Like TACoS, but for the number of videos: 7 minutes each, with a row of C3D for every 16 frames.
VIDEOS, QUERIES_EACH, DURATION_S, ROWS, FEATURES, WORDS, WORD_WIDTH = 20, 130, 420, 772, 4096, 1512, 300


class DenseHead(MultiStageHead):
    """The oracle, as the method is written down: the whole MLP on the joined features of every pair."""

    def all_pairs(self, stages):
        """Refined spans [batch, start, end, 2] and score logits [batch, start, end]."""
        places = torch.arange(stages.shape[1], device=stages.device)
        start, end = torch.meshgrid(places, places, indexing="ij")
        starts, middles, ends = stages.unbind(2)
        joined = torch.cat([starts[:, start], middles[:, (start + end) // 2], ends[:, end]], -1)
        hidden = torch.nn.functional.dropout(self.joined(joined).relu(), self.shape.dropout, self.training)
        output = self.output(hidden)
        return torch.stack([start, end], -1) + output[..., :2], output[..., 2]

    def forward(self, video):
        start, end = self.pairs.T
        return tuple(part[:, start, end] for part in self.all_pairs(self.stage_features(video)))

    def losses(self, video, spans, fixed_shapes=False):
        stages, (start, end) = self.stage_features(video), self.pairs.T
        targets = stage_targets(spans, video.shape[1], self.shape.boundary_plateau)
        offset, match = [], []
        for refined, logits, span, target in zip(*self.all_pairs(stages), spans, targets, strict=True):
            near = (target[0, :, None] >= NEAR) & (target[2] >= NEAR)
            offset.append((refined[near] - span).abs().mean())
            refined, logits = refined[start, end].detach(), logits[start, end]
            overlap, valid = span_iou(refined, span), refined[:, 0] < refined[:, 1]
            match.append(focal_bce(logits, torch.where(overlap < MATCH_FLOOR, 0, overlap))[valid].mean())
        terms = {"offset": torch.stack(offset).mean(), "match": torch.stack(match).mean()}
        return {"stage": self.stage_loss(stages, targets)} | terms


def write_shards(folder):
    """Of random features and words."""
    rng, labels = np.random.default_rng(0), {}
    (folder / "features").mkdir()
    for video in range(VIDEOS):
        np.save(folder / f"features/{video}.npy", rng.random((ROWS, FEATURES), np.float32))
        lengths_s = rng.lognormal(2.6, 1.2, QUERIES_EACH).clip(1, DURATION_S)
        starts_s = rng.uniform(0, DURATION_S - lengths_s)
        sentences = (rng.integers(WORDS, size=rng.integers(4, 17)) for _ in range(QUERIES_EACH))
        labels[video] = {
            "duration": DURATION_S,
            "timestamps": np.stack([starts_s, starts_s + lengths_s], 1).tolist(),
            "sentences": [" ".join(f"w{word}" for word in sentence) for sentence in sentences],
        }
    (folder / "train.json").write_text(json.dumps(labels))
    vectors = enumerate(rng.normal(0, 0.4, (WORDS, WORD_WIDTH)).round(4))
    (folder / "words.txt").write_text("".join(f"w{n} {' '.join(map(str, row))}\n" for n, row in vectors))
    settings = {"grounding.feature_files": "features", "grounding.annotations": "train.json"}
    run(folder, "grounding_shards", settings=settings)


def samples_per_second(folder, settings, compute, steps, dense=False):
    """Of whole steps of the real loop, from reading a batch to the optimiser, after a warm-up."""
    torch.manual_seed(0)
    stored = shards(folder, "grounding_shards")
    data, words = GroundingData(stored, stored.about["features"]), Pretrained(name=str(folder / "words.txt"))
    model, shape, queries = settings.model, settings.network, data.queries("train")
    task = PaperTask(model, shape, words, settings.min_crop, queries, [], data.timeline, compute)
    if dense:
        task.model.head, task.losses_of = DenseHead(shape), task.model.losses
    warm_up, marks = 1 + steps // 5, []

    def track(items, count):
        for step, item in enumerate(items):
            if step in (warm_up, warm_up + steps):
                if compute.device != "cpu":
                    torch.cuda.synchronize(compute.device)
                marks.append(time.process_time() if compute.device == "cpu" else time.perf_counter())
            yield item

    schedule = settings.training.model_copy(update={"max_steps": warm_up + steps + 1, "validations": 1})
    train(task, schedule, compute, track)
    return steps * schedule.batch_size / (marks[1] - marks[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--model", default="paper")
    parser.add_argument(
        "--steps", type=int, help="20 on a CPU and 1,000 on a GPU; a tenth for the dense head"
    )
    given = parser.parse_args()

    settings = validate({"preset": "tacos", "grounding.model": given.model}).grounding
    best = choose_compute(given.device, "auto")
    plain, steps = Compute(best.device), given.steps or (20 if best.device == "cpu" else 1000)
    print(f"{given.model} at batch {settings.training.batch_size} on {best.device}")
    with tempfile.TemporaryDirectory() as scratch:
        write_shards(folder := Path(scratch))
        dense = samples_per_second(folder, settings, plain, max(1, steps // 10), dense=True)
        print(f"all pairs, float32: {dense:.2f} samples/s", flush=True)
        for compute in dict.fromkeys([plain, best]):
            fast = samples_per_second(folder, settings, compute, steps)
            print(f"showtell, {compute.precision}: {fast:.2f} samples/s, {fast / dense:.1f}x", flush=True)


if __name__ == "__main__":
    main()
