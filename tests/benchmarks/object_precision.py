"""Tries `showtell objects` and `showtell detect` on a finished demo, against what its videos were drawn from.

Run: python -m tests.benchmarks.object_precision DEMO [--split val] [--seed N]

Only results in the videos of one split count. A result is right if its box has an IoU of 0.5 with a food of
the wanted kind and state.
"""

import argparse
from collections import Counter
from pathlib import Path
from random import Random

import numpy as np

from showtell.assets.frames.archive import read_pictures
from showtell.assets.objects.search import MOST_RESULTS, ObjectSearch
from showtell.assets.project import Project
from showtell.models.cobe import retrieval
from showtell.models.detectors.metrics import MATCH_IOU, overlaps
from showtell.pipelines.demo.drawing import draw_frame
from showtell.pipelines.demo.project import FULL_SIZE
from showtell.pipelines.demo.script import NOUNS, STATES, write_script
from tests.projects import splits

DRAWS, TOP = 300, 5
KINDS = [(noun, state) for noun in NOUNS for state in STATES]


def kind_at(script, second, box):
    for food, true in draw_frame(script, second)[1].items():
        if overlaps(np.array([box, true]))[0, 1] >= MATCH_IOU:
            return food.noun, food.state
    return None


def say(name, hits):
    print(f"{name}: {100 * np.mean(hits):.1f}, of {len(hits)}")


def try_search(indexed, scripts):
    ids = [
        f"{entry.key[:12]}-{row}"
        for video, entry in indexed.index.videos.items()
        if indexed.paths[video] in scripts
        for row in range(entry.facts["vectors"])
    ]
    rows = {name: indexed.as_found(indexed.row_of(name), 0) for name in ids}
    kinds = {name: kind_at(scripts[row.video], row.time_s, row.box) for name, row in rows.items()}
    foods = [name for name in ids if kinds[name]]
    say("rows that lie on a food", [bool(kind) for kind in kinds.values()])

    def kinds_of(results):
        return [kinds[each.id] for each in results if each.id in kinds]

    shown = Counter(
        k for s in scripts.values() for k in {(f.noun, f.state) for scene in s for f in scene.foods}
    )
    answers = {kind: kinds_of(indexed.find(f"{kind[1]} {kind[0]}", MOST_RESULTS)) for kind in shown}
    say("text to object, first", [found[0] == kind for kind, found in answers.items()])
    say(
        "text to object, R-precision", [found[: shown[k]].count(k) / shown[k] for k, found in answers.items()]
    )
    nouns = {noun: kinds_of(indexed.find(noun, MOST_RESULTS))[:TOP] for noun in NOUNS}
    say(
        f"a noun alone, first {TOP}",
        [bool(k) and k[0] == noun for noun, found in nouns.items() for k in found],
    )
    say("object to text, first", [rows[name].labels[0][:2] == kinds[name] for name in foods])
    say("like an object, first", [kinds_of(indexed.like(name, 60))[:1] == [kinds[name]] for name in foods])

    rng, hits = np.random.default_rng(0), []
    vectors = np.stack([indexed.vector(name) for name in ids])
    while len(hits) < DRAWS:
        base, minus, plus = chosen = rng.choice(foods, 3).tolist()
        (noun, after), (same_noun, before), (other, same_before) = (kinds[name] for name in chosen)
        apart = [name for name in ids if rows[name].video not in {rows[each].video for each in chosen}]
        wanted = other, after
        if noun == same_noun != other and before == same_before != after and wanted in map(kinds.get, apart):
            query = retrieval.analogy(*map(indexed.vector, (minus, base, plus)))
            cosines = dict(zip(ids, vectors @ query / np.linalg.norm(vectors, axis=1), strict=True))
            found = kinds_of(indexed.analogy(base, minus, plus, 60)), kinds_of(indexed.like(plus, 60))
            hits.append(
                [*(each[:1] == [wanted] for each in found), kinds[max(apart, key=cosines.get)] == wanted]
            )
    for name, column in zip(("", ", with no change added", ", by cosine"), np.transpose(hits), strict=True):
        say(f"analogy{name}, first", column)


def try_detection(indexed, scripts):
    finder, boxes, labels, named, foods = indexed.finder, [], [], [], 0
    asked = {kind: finder.vocabulary([kind]) for kind in KINDS}
    for path, script in scripts.items():
        seconds = range(1, int(script[-1].end_s), 4)
        frames = read_pictures(indexed.store.result_of(indexed.frames, indexed.ids[path]), seconds)
        for second, frame in zip(seconds, frames, strict=True):
            foods += len(draw_frame(script, second)[1])
            for found in finder.detect(frame):
                boxes.append(kind := kind_at(script, second, found.box))
                labels.append(found.labels[0][:2] == kind)
            kind = KINDS[len(boxes) % len(KINDS)]
            named += [
                kind_at(script, second, found.box) == kind for found in finder.detect(frame, asked[kind])
            ]
    say(f"detect, boxes that lie on one of {foods} foods", [bool(kind) for kind in boxes])
    say("detect, boxes whose first label is right too", labels)
    say("detect with one --tuple, boxes that are right", named)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("demo", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--seed", type=int, default=0, help="that of the demo")
    given = parser.parse_args()
    rng, split = Random(given.seed), splits(given.demo)
    drawn = {
        f"recipe_{n:03d}.mp4": write_script(rng, 2, 3) for n in range(FULL_SIZE.test + FULL_SIZE.narrated)
    }
    scripts = {path: script for path, script in drawn.items() if split[path] == given.split}
    indexed = ObjectSearch(Project.open(given.demo)).current()
    try_search(indexed, scripts)
    try_detection(indexed, scripts)


if __name__ == "__main__":
    main()
