"""Times object search over a simulated library, and compares its top 10 with an exhaustive search's.

Run: python -m tests.benchmarks.object_speed DEMO FOLDER [--hours 1000]

The first run fills FOLDER, with 4 GB for 1,000 hours, and later ones only measure. The index is as full as it
can be: a row for each second. A video's objects are drawn from Gaussians fitted to the demo's, label by
label, and each returns in 20 neighbouring rows. The checkpoint has the default sizes and the demo's words.
Its detector is untrained, so queries by picture are only timed.
"""

import argparse
import json
import resource
import time
from pathlib import Path

import numpy as np
from PIL import Image

from showtell.assets.objects.index import COLUMNS, PACKING
from showtell.assets.objects.rows import object_rows, vector_in
from showtell.assets.objects.search import APART_S, KEY_DIGITS, ObjectSearch, Shown, spread_out
from showtell.assets.project import Project
from showtell.assets.search.segments import refresh_index
from showtell.assets.settings.file import save_settings
from showtell.assets.stage import Outcome, Summary
from showtell.assets.store.vectors import write_vectors
from showtell.assets.videos import library
from showtell.models.checkpoints import pack
from showtell.models.cobe import retrieval
from showtell.models.cobe.detector import CobeDetector
from showtell.models.devices import Compute
from showtell.models.options import CobeHead, RcnnShape
from showtell.pipelines.demo.script import NOUNS, STATES
from tests.checkpoints import add_checkpoint, stand_in

SECONDS, REPEATS, JITTER = 600, 20, 0.3  # of a video; of an object; of its rows, beside its label's spread
WIDTH, TOP, EXAMPLES = CobeHead().width, 10, 10
PHRASES = [f"{state} {noun}" for noun in NOUNS for state in (*STATES, "mashed")]
ANSWERS, MARK = "exhaustive.json", ".simulated"


def at_default_size(small):
    """Zeros pad the words' layers, which so give the vectors that they did."""
    card = small.card | {"shape": RcnnShape().model_dump(), "head": CobeHead().model_dump()}
    network, theirs = CobeDetector(card, Compute()).network, small.network.state_dict()
    for name, value in network.state_dict().items():
        if name.startswith("word_"):
            value.zero_()[tuple(map(slice, theirs[name].shape))] = theirs[name]
    return pack(network, card)


class Simulation:
    def __init__(self, demo):
        vectors = vector_in(np.concatenate([demo.index.vectors(video) for video in demo.index.videos]))
        labels = (vectors @ demo.finder.known.T).argmax(1)
        self.kinds = [vectors[labels == label] for label in labels if (labels == label).sum() > 2]

    def video(self, number):
        """[SECONDS, WIDTH]. What the demo's vectors lack of the width is noise of their size."""
        rng, objects = np.random.default_rng(number), []
        for kind in rng.integers(len(self.kinds), size=SECONDS // REPEATS):
            mean = (real := self.kinds[kind]).mean(0)
            mix = rng.standard_normal(len(real), "f") + JITTER * rng.standard_normal(
                (REPEATS, len(real)), "f"
            )
            objects.append(mean + mix @ (real - mean) / len(real) ** 0.5)
        drawn = np.concatenate(objects)
        return np.hstack([drawn, drawn.std() * rng.standard_normal((SECONDS, WIDTH - drawn.shape[1]), "f")])


def add_library(folder, videos):
    def summarize(state):
        state.write_rows(({"id": video, "video": video} for video in videos), library.SCHEMA)
        files = ({"path": video, "id": video, "is_video": True} for video in videos)
        state.write_rows(files, library.FILES_SCHEMA, library.FILES)
        return Summary()

    stand_in(folder, "videos", lambda _: Outcome({}, summarize))
    stand_in(folder, "frames", lambda _: Outcome({}, lambda _: Summary()))


def exhaustive(simulation, videos, known, by_words, by_example):
    """For each query its best (score, video, row), from every vector before it is rounded or stored."""
    best = [[] for _ in range(len(by_words) + len(by_example))]
    for video in videos:
        vectors = simulation.video(int(video))
        rivals = retrieval.rivals(vectors, known, background=False)
        scores = np.vstack([by_words @ vectors.T - np.logaddexp(rivals, 0), by_example @ vectors.T - rivals])
        for kept, own in zip(best, scores, strict=True):
            floor = kept[-1][0] if len(kept) == SECONDS else -np.inf
            if len(rows := np.flatnonzero(own > floor)):
                kept[:] = sorted(kept + [(own[row], video, int(row)) for row in rows], reverse=True)[:SECONDS]
    return best


def simulate(demo, folder, hours):
    demo = ObjectSearch(Project.open(demo)).current()
    videos, simulation = [str(n) for n in range(round(hours * 3600 / SECONDS))], Simulation(demo)
    if not (folder / MARK).exists():  # a filling that was cut short goes on
        folder.mkdir(parents=True)
        (folder / MARK).touch()
    save_settings(folder, {})
    add_library(folder, videos)
    add_checkpoint(folder, at_default_size(demo.finder.detector))

    def widened(vectors):
        return np.pad(vectors, [(0, 0), (0, WIDTH - vectors.shape[1])])

    known, rng, seconds = widened(demo.finder.known), np.random.default_rng(0), np.arange(SECONDS)
    columns = dict.fromkeys(COLUMNS, seconds) | {"end_s": seconds + 1}
    examples = rng.integers([len(videos), SECONDS], size=(EXAMPLES, 3, 2)).tolist()
    triples = [[simulation.video(video)[row] for video, row in triple] for triple in examples]
    asked = [base for base, _, _ in triples] + [retrieval.analogy(b, a, c) for a, b, c in triples]
    by_words = widened(demo.finder.tuple_vectors([phrase.split()[::-1] for phrase in PHRASES]))
    by_example = np.stack([retrieval.as_words(vector, known)[0] for vector in asked])

    def work(video, result):
        rows = object_rows(simulation.video(int(video)), known)
        return {"vectors": write_vectors(result, COLUMNS, [(columns, rows)])}

    def run(step):
        manifest = refresh_index(step, {video: step.key(video) for video in videos}, work, PACKING)
        return Outcome(manifest, lambda _: Summary())

    stand_in(folder, "object_index", run, needs=("videos", "frames", "cobe_checkpoint"))
    queries = [("find", [phrase]) for phrase in PHRASES] + [("like", triple[:1]) for triple in examples]
    queries += [("analogy", triple) for triple in examples]
    answers, best = [], exhaustive(simulation, videos, known, by_words, by_example)
    for (kind, given), kept in zip(queries, best, strict=True):
        named = [] if kind == "find" else [as_row(*each) for each in given]
        rows = spread_out([as_row(video, row) for _, video, row in kept], TOP, named, APART_S)
        assert len(rows) == TOP
        answers.append([kind, given, [[row["video"], row["start_s"]] for row in rows]])
    (folder / ANSWERS).write_text(json.dumps(answers))


def as_row(video, second):
    return {"video": str(video), "start_s": second, "end_s": second + 1}


def measure(folder):
    began_s, search = time.perf_counter(), ObjectSearch(Project.open(folder))
    index = search.current().index
    rows = sum(part.index.ntotal for part in index.parts.values())
    print(f"{rows} rows in {len(index.parts)} parts, loaded in {time.perf_counter() - began_s:.1f} s")

    def id_of(video, row):
        return f"{index.videos[str(video)].key[:KEY_DIGITS]}-{row}"

    rng, results = np.random.default_rng(0), {}
    photos = [Shown(Image.fromarray(rng.integers(256, size=(480, 640, 3), dtype=np.uint8))) for _ in range(3)]
    queries = [
        (kind, kind, given if kind == "find" else [id_of(*each) for each in given], wanted)
        for kind, given, wanted in json.loads((folder / ANSWERS).read_text())
    ]
    queries += [
        ("like a picture", "like", photos[:1], None),
        ("analogy of pictures", "analogy", photos, None),
    ] * 5
    for name, kind, given, wanted in queries:
        began_s = time.perf_counter()
        found = getattr(search.current(), kind)(*given, top=TOP)
        took_ms = 1000 * (time.perf_counter() - began_s)
        recall = np.mean([[each.video_id, each.time_s] in wanted for each in found]) if wanted else np.nan
        results.setdefault(name, []).append((took_ms, recall))
    for name, pairs in results.items():
        times, recalls = np.transpose(pairs)
        print(
            f"{name}, {len(pairs)} queries: median {np.median(times):.0f} ms, slowest {times.max():.0f} ms, "
            + (
                f"{100 * recalls.mean():.1f}% of the exhaustive top {TOP}"
                if recalls.min() >= 0
                else "only timed"
            )
        )
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GiB")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("demo", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--hours", type=float, default=1000)
    given = parser.parse_args()
    if (given.folder / ANSWERS).exists():
        measure(given.folder)
    else:
        simulate(given.demo, given.folder, given.hours)
        print("Filled. Run it again to measure.")


if __name__ == "__main__":
    main()
