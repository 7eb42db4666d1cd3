"""Trains grounding models through the command line on sets of ready-made features, and prints the scores.

Run: python -m tests.benchmarks.stitched_moments SET... [--models pyramid paper] [--seeds 0 1] [--shuffled]

A set is a folder with {train,val,test}.json in the ActivityNet Captions layout, and features/<video>.npy.
docs/pyramid.md describes the stitched sets that the published figures come from.
"""

import argparse
import itertools
import json
import os
import random
import shutil
import tempfile
from pathlib import Path

from tests.projects import showtell_json


def shuffle_features(folder, shuffled):
    """The control: each video gets the features of another in its split, so only position can help."""
    shuffled.mkdir()
    for split in ("train", "val", "test"):
        videos = sorted(json.loads((folder / f"{split}.json").read_text()))
        random.Random(0).shuffle(videos)
        for video, other in zip(videos, videos[1:] + videos[:1], strict=True):
            shutil.copy(folder / f"features/{other}.npy", shuffled / f"{video}.npy")
    return shuffled


def cpu_seconds():
    return os.times().children_user + os.times().children_system


def measure(project, settings):
    began_s = cpu_seconds()
    assignments = [part for setting in settings for part in ("--set", setting)]
    tallies = showtell_json("run", "--project", project, *assignments, "--select", "grounding_report")
    spent_s = cpu_seconds() - began_s
    report = showtell_json("report", "grounding", "--project", project)
    return report["test"] | {
        "fixed position R1@0.5": report["baselines"]["fixed position"]["R1@0.5"],
        "training wall s": round(tallies["grounding_checkpoint"]["seconds"]),
        "whole run CPU s": round(spent_s),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--models", nargs="+", default=["pyramid", "paper"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0], help="of training")
    parser.add_argument("--shuffled", action="store_true", help="shuffle features between videos")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a further setting")
    parser.add_argument("--keep", type=Path, help="a folder to leave the projects in")
    given = parser.parse_args()

    for folder, model, seed in itertools.product(given.sets, given.models, given.seeds):
        with tempfile.TemporaryDirectory() as scratch:
            features = folder / "features"
            if given.shuffled:
                features = shuffle_features(folder, Path(scratch) / "features")
            name = f"{folder.resolve().name}{'-shuffled' * given.shuffled}-{model}-seed{seed}"
            settings = [
                f"grounding.feature_files={features}",
                f"grounding.annotations={folder}",
                f"grounding.model={model}",
                f"grounding.training.seed={seed}",
                *given.set,
            ]
            scores = measure((given.keep or Path(scratch)) / name, settings)
        print(json.dumps({"run": name} | scores), flush=True)


if __name__ == "__main__":
    main()
