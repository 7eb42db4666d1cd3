"""The time of a moment query over a simulated library, and its share of an exhaustive search's top 10.

    python -m tests.benchmarks.find_speed PROJECT SCRATCH [--hours 1000] [--weights 0.3 0.6]

PROJECT is the finished demo, or a project of the kitchen videos. SCRATCH takes about 2 GB, and is reused.
The exhaustive search scores every sentence and window of every video by its uncompressed vector, and shows
the grounding model every lead that could reach the top 10.
"""

import argparse
import dataclasses
import json
import resource
import time
from functools import partial
from math import inf
from pathlib import Path

import numpy as np

from showtell.assets.project import Project
from showtell.assets.search.moments import MomentSearch
from showtell.assets.search.ranking import Evidence, rank, repeats
from showtell.assets.search.snapshot import Snapshot
from showtell.assets.store.folder import ROWS
from showtell.pipelines.demo.script import ACTIONS, NOUNS
from showtell.pipelines.environment import prepare_environment
from tests.benchmarks.find_quality import QUERIES
from tests.benchmarks.simulated_library import VIDEO_S, Library


def write_features_when_read(library):
    """Saves writing 3 GB of them. A query is timed the second time that it is asked, so this is not."""
    read = Snapshot.stored_features

    def write_and_read(snapshot, video, *stretch):
        result = snapshot.project.store.result(library.kind, snapshot.features[library.kind][video].key)
        if not result.has(ROWS):
            library.write_features(video, result)
        return read(snapshot, video, *stretch)

    Snapshot.stored_features = write_and_read


def exact_evidence(snapshot, texts):
    """For each text, that of every video."""
    said, seen, wordings = zip(*map(snapshot.encode, texts), strict=True)
    said, seen = np.stack(said), np.stack(seen)
    found = [[] for _ in texts]
    for video, row in snapshot.videos.items():
        about, rows = (video, row["video"], row["duration_s"]), snapshot.said.rows(video)
        scores = zip(
            said @ snapshot.said.vectors(video).T, seen @ snapshot.seen.vectors(video).T, strict=True
        )
        for each, wording, (spoken, shown) in zip(found, wordings, scores, strict=True):
            each.append(Evidence(*about, rows, wording.said(spoken, rows), shown))
    return found


def timed(work):
    began_s, began_cpu_s = time.perf_counter(), time.process_time()
    return work(), 1000 * (time.perf_counter() - began_s), 1000 * (time.process_time() - began_cpu_s)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--hours", type=int, default=1000)
    parser.add_argument(
        "--weights", type=float, nargs="*", default=[], help="of what is seen, to try as well"
    )
    arguments = parser.parse_args()
    texts = [json.loads(line)["query"] for line in QUERIES.read_text().splitlines()]
    if (arguments.project / ".demo").exists():
        texts = [f"{verb} the {noun}" for verb in ACTIONS for noun in NOUNS]

    library, count = Library(arguments.project, arguments.scratch), arguments.hours * 3600 // VIDEO_S
    write_features_when_read(library)
    print("Indexing:", *library.grow_to(count), sep="\n  ")
    search = MomentSearch(Project.open(arguments.scratch))
    before = resident_mb()
    _, load_ms, _ = timed(search.load)
    sizes = [
        sum(part.index.ntotal for part in i.parts.values())
        for i in (search.snapshot.said, search.snapshot.seen)
    ]
    hours = sum(row["duration_s"] for row in search.snapshot.videos.values()) / 3600
    print(f"{hours:.0f} hours, {count} videos, {sizes[0]} sentences, {sizes[1]} windows")
    print(f"Loading: {load_ms / 1000:.1f} s, {resident_mb() - before:.0f} MB")
    print("One arrival:", *library.grow_to(count + 1), sep="\n  ")
    print(f"  noticed by search in {timed(search.load)[1]:.0f} ms")

    snapshot = search.snapshot
    evidence = exact_evidence(snapshot, texts)
    for weight in (snapshot.trust.weight, *arguments.weights):
        snapshot.trust, shared = dataclasses.replace(snapshot.trust, weight=weight), []
        for text, videos in zip(texts, evidence, strict=True):
            best, found = (
                rank(videos, partial(snapshot.ground, text), snapshot.trust, 10, inf),
                search.find(text),
            )
            shared.append(np.mean([any(repeats(moment, other) for other in found) for moment in best]))
        wall_ms, cpu_ms = np.array([timed(partial(search.find, text))[1:] for text in texts]).T
        print(
            f"Weight {weight}: {np.mean(shared):.1%} of the exhaustive top 10; "
            f"median {np.median(wall_ms):.0f} ms, "
            f"longest {wall_ms.max():.0f} ms (CPU: {np.median(cpu_ms):.0f} and {cpu_ms.max():.0f} ms)",
            flush=True,
        )


def resident_mb():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


if __name__ == "__main__":
    prepare_environment()
    main()
