"""Tries retrieval and analogies with a trained project's COBE, on the labelled boxes of one split.

Run: python -m tests.benchmarks.cobe_retrieval PROJECT [--split val]

It is made for the demo, where a test box has one context. Boxes with none or several are left out.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torchvision.ops import box_iou

from showtell.assets.cobe.dataset import CobeData
from showtell.assets.fitting import WEIGHTS
from showtell.models.cobe import retrieval
from showtell.models.cobe.detector import CobeDetector
from showtell.models.devices import Compute
from tests.projects import record, shards

ANALOGIES = 1000


def index(detector, data, frames, known):
    """The vectors of all found objects, and the tuple of the true box that each lies on, if any."""
    vectors, truths = [], []
    for frame in frames:
        [objects] = retrieval.find_objects(detector, [data.picture(frame)], known)
        overlaps = box_iou(torch.tensor(objects.corners), torch.tensor([thing.box for thing in frame.things]))
        for vector, own in zip(objects.vectors, overlaps, strict=True):
            thing = frame.things[own.argmax()]
            vectors.append(vector)
            truths.append((thing.noun, *thing.contexts) if own.max() >= 0.5 else None)
    return np.stack(vectors), truths


def by_cosine(query, vectors, top, without=()):
    scores = vectors @ query / np.linalg.norm(vectors, axis=1)
    scores[list(without)] = -np.inf
    return retrieval.best(scores, top)


def analogy_hits(vectors, truths, known):
    """From "a, x", "a, y" and "b, x": whether the nearest other object is "b, y". Also in two other ways."""
    rng, hits = np.random.default_rng(0), []
    while len(hits) < ANALOGIES:
        rows = rng.integers(len(truths), size=3).tolist()
        (noun, before), (same_noun, after), (other, same_before) = (truths[row] for row in rows)
        if noun == same_noun != other and before == same_before != after and (other, after) in truths:
            queries = retrieval.analogy(*vectors[rows]), vectors[rows[2]]
            nearest = [retrieval.similar_objects(query, vectors, known, 1, rows)[0] for query in queries]
            nearest += by_cosine(queries[0], vectors, 1, rows)
            hits.append([truths[hit.row] == (other, after) for hit in nearest])
    return 100 * np.mean(hits, 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("project", type=Path)
    parser.add_argument("--split", default="test")
    given = parser.parse_args()
    weights = given.project / "store" / record(given.project, "cobe_checkpoint").location / WEIGHTS
    detector, data = (
        CobeDetector.load(weights.read_bytes(), Compute()),
        CobeData(shards(given.project, "cobe_shards")),
    )
    frames, known = data.frames(given.split), retrieval.tuple_vectors(detector, detector.card["tuples"])

    boxed = [(frame, thing) for frame in frames for thing in frame.things if len(thing.contexts) == 1]
    truths = [(thing.noun, *thing.contexts) for _, thing in boxed]
    vectors = np.stack(
        [retrieval.box_vector(detector, data.picture(frame), thing.box) for frame, thing in boxed]
    )
    tuples = sorted(set(truths))
    words = retrieval.tuple_vectors(detector, tuples)
    print(f"{len(frames)} frames, {len(truths)} boxes, {len(tuples)} tuples")
    described = [tuples[retrieval.object_to_text(vector, words)[0].row] for vector in vectors]
    right = [found == truth for found, truth in zip(described, truths, strict=True)]
    print(f"object to text, right at rank 1: {100 * np.mean(right):.1f}")
    print(
        "analogy, right at rank 1: {:.1f}; with no change added: {:.1f}; by cosine: {:.1f}".format(
            *analogy_hits(vectors, truths, known)
        )
    )

    found, found_truths = index(detector, data, frames, known)
    searches = {
        "by odds": lambda query, top: retrieval.text_to_objects(query, found, known, top),
        "by dot product": lambda query, top: retrieval.best(found @ query, top),
        "by cosine": lambda query, top: by_cosine(query, found, top),
    }
    for name, search in searches.items():
        shares = [
            sum(found_truths[hit.row] == pair for hit in search(query, truths.count(pair)))
            / truths.count(pair)
            for pair, query in zip(tuples, words, strict=True)
        ]
        print(f"text to {len(found)} found objects {name}, R-precision: {100 * np.mean(shares):.1f}")


if __name__ == "__main__":
    main()
