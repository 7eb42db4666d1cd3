"""Fits COBE to 20 COCO photographs, with their captions as narration, and scores it on those same ones.

Run: python -m tests.benchmarks.cobe_photos PHOTOS [--steps N] [--seed N] [--checkpoint FILE]

PHOTOS holds images/, instances.json and captions.json. The photographs are the 20 of lowest id in which a
caption names a boxed class and gives it a context. Every box of a named class counts, however small, but
for crowds. It takes the word and the contexts of the first caption that names its class.
"""

import argparse
import dataclasses
import json
import time
from collections import defaultdict
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from showtell.assets.fingerprints import latest_commit
from showtell.assets.narration_matches.contexts import contexts_of
from showtell.assets.narration_matches.matcher import Matcher
from showtell.assets.narration_matches.vocabulary import build_vocabulary
from showtell.assets.settings.cobe import Cobe
from showtell.assets.word_embeddings.embed import vectors_of
from showtell.models.checkpoints import pack
from showtell.models.cobe.detector import CobeDetector
from showtell.models.cobe.metrics import Frame, Thing, count_tuples, guessed_contexts, score_tuples
from showtell.models.cobe.task import CobeTask, detect_all
from showtell.models.detectors.backbone import architecture_of
from showtell.models.detectors.metrics import mean_of
from showtell.models.devices import choose_compute
from showtell.models.options import Pretrained
from showtell.models.training import train

PHOTOGRAPHS = 20
# All else is the default. These make a step cheap, so that a run takes some minutes on one core.
SHAPE, SCHEDULE = {"short_sides": [192]}, {"batch_size": 1, "learning_rate": 3e-4, "validations": 1}


def by_photograph(annotations):
    grouped = defaultdict(list)
    for annotation in sorted(annotations, key=lambda annotation: annotation["id"]):
        grouped[annotation["image_id"]].append(annotation)
    return grouped


def first_mentions(captions, matcher):
    """By class, in the form of a row of `narration_matches`."""
    found = {}
    for caption in captions:
        words = caption["caption"].split()
        for mention in matcher.find(words):
            contexts = sorted({context.word for context in contexts_of(words, mention)})
            found.setdefault(mention.label, mention._asdict() | {"sentence": words, "contexts": contexts})
    return found


def narrated_photographs(folder):
    """Each as a frame, with the mention of each of its things."""
    instances = json.loads((folder / "instances.json").read_text())
    captions = by_photograph(json.loads((folder / "captions.json").read_text())["annotations"])
    boxes = by_photograph(instances["annotations"])
    labels = {category["id"]: category["name"] for category in instances["categories"]}
    matcher = Matcher(build_vocabulary(list(labels.values())))
    for image in sorted(instances["images"], key=lambda image: image["id"]):
        said, things = first_mentions(captions[image["id"]], matcher), []
        for box in boxes[image["id"]]:
            (x, y, width, height), noun = box["bbox"], labels[box["category_id"]]
            if noun in said and not box["iscrowd"]:
                things.append(Thing(noun, [x, y, x + width, y + height], said[noun]["contexts"]))
        if any(thing.contexts for thing in things):
            frame = Frame(image["file_name"], image["width"], image["height"], things, sorted(said))
            yield frame, [said[thing.noun] for thing in things]


class Photographs:
    def __init__(self, folder, encoder):
        chosen = list(islice(narrated_photographs(folder), PHOTOGRAPHS))
        self.frames = [frame for frame, _ in chosen]
        self.vectors = {frame.key: vectors_of(mentions, encoder) for frame, mentions in chosen}
        self.pictures = {key: Image.open(folder / "images" / key).convert("RGB") for key in self.vectors}

    def picture(self, frame):
        return self.pictures[frame.key]

    def words(self, frame):
        return self.vectors[frame.key]


def print_scores(detector, data):
    frames, tuples = data.frames, sorted(count_tuples(data.frames))
    found = detect_all(detector, frames, data, tuples)
    scores, by_noun = score_tuples(found, frames, tuples), defaultdict(list)
    for place, score in scores.items():
        by_noun[tuples[place][0]].append(score)
    print(f"{sum(len(frame.things) for frame in frames)} boxes, {len(by_noun)} nouns, {len(tuples)} tuples")
    print(", ".join(f"{noun} {np.mean(own):.0f} ({len(own)})" for noun, own in by_noun.items()))
    print(f"mAP: {mean_of(scores):.1f}")
    everywhere = [dataclasses.replace(frame, spoken=None) for frame in frames]
    print(f"with a noun also scored where unspoken: {mean_of(score_tuples(found, everywhere, tuples)):.1f}")
    guessed = score_tuples(guessed_contexts(frames, tuples), frames, tuples)
    print(f"true box, guessed context: {mean_of(guessed):.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--checkpoint", type=Path, help="where to keep the weights")
    given = parser.parse_args()

    settings, compute = Cobe(), choose_compute(given.device, "float32")
    backbone = Pretrained(name=settings.network.backbone, revision=latest_commit(settings.network.backbone))
    card = {"architecture": architecture_of(backbone), "language_model": {"name": settings.language_model}}
    card |= {"shape": settings.network.model_dump() | SHAPE, "head": settings.head.model_dump()}
    torch.manual_seed(given.seed)
    detector = CobeDetector(card, compute)
    detector.resnet.load_imagenet(backbone)
    data = Photographs(given.photos, detector.encoder)

    brief = SCHEDULE | {"epochs": given.steps, "max_steps": given.steps, "seed": given.seed}
    began_s = time.process_time()
    train(CobeTask(detector, data.frames, [], data, []), settings.training.model_copy(update=brief), compute)
    print(f"{given.steps} steps in {time.process_time() - began_s:.0f} s of CPU time")
    if given.checkpoint:
        given.checkpoint.write_bytes(pack(detector.network, card))
    print_scores(detector, data)


if __name__ == "__main__":
    main()
