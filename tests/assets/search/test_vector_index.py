from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

from showtell.assets.project import Project
from showtell.assets.search import segments
from showtell.assets.search.segments import Packing, refresh_index, segments_of
from showtell.assets.search.vector_index import VectorIndex
from showtell.assets.settings.file import save_settings
from showtell.assets.stage import Outcome, Stage, Summary
from showtell.assets.step import RunOptions
from showtell.assets.store.vectors import write_vectors
from showtell.assets.update import update

ROWS = 10


def vectors_of(video):
    vectors = np.random.default_rng(int(video)).normal(size=(ROWS if int(video) else 0, 32))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@pytest.fixture(params=["local", "memory"])
def library(request, tmp_path, monkeypatch):
    """Indexes the videos with these numbers. Video 0 has no vectors."""
    monkeypatch.setattr(segments, "LOOSE_VIDEOS", 3)
    save_settings(tmp_path, {"store.url": f"memory://{tmp_path}"} if request.param == "memory" else {})
    project = Project.open(tmp_path)
    stage = Stage("some_index", "search", "", "", scans=lambda settings: True)

    def work(video, result):
        blocks = [({"second": range(ROWS)}, vectors_of(video))] if int(video) else []
        return {"vectors": write_vectors(result, {"second": pa.int32()}, blocks)}

    def index(numbers, earlier=None):
        def run(_, step):
            manifest = refresh_index(step, {str(n): step.key(n) for n in numbers}, work, Packing(full=80))
            return Outcome(manifest, lambda _: Summary())

        monkeypatch.setattr(Stage, "run", run)
        state, tally = update(project, stage, RunOptions())
        sizes = sorted(len(entry.facts["videos"]) for entry in segments_of(state.manifest).values())
        opened = VectorIndex(project.store, state, earlier)
        return SimpleNamespace(index=opened, computed=tally.computed, segments=sizes)

    return index


def test_every_row_is_found_whether_packed_or_loose(library):
    library(range(20))
    made = library(range(22))
    assert made.segments == [3, 8, 8]
    for video in map(str, range(1, 22)):
        hits = made.index.search(vectors_of(video)[7], 5)
        assert hits[0] == {"video": video, "row": 7, "second": 7, "score": pytest.approx(1, abs=0.02)}
        assert [hit["score"] for hit in hits] == sorted((hit["score"] for hit in hits), reverse=True)
        assert made.index.rows(video)["second"].to_pylist() == list(range(ROWS))
        assert made.index.vectors(video) == pytest.approx(vectors_of(video), abs=1e-3)


def test_an_arrival_costs_one_video_and_a_removal_one_segment(library):
    first = library(range(17))
    second = library(range(18), first.index)
    assert (second.computed, second.segments) == (1, [8, 8])
    assert all(second.index.parts[name] is part for name, part in first.index.parts.items())

    third = library([n for n in range(18) if n != 5], second.index)
    assert (third.computed, third.segments) == (1, [8, 8])
    assert len(hits := third.index.search(vectors_of("5")[0], 1000)) == 16 * ROWS
    assert "5" not in {hit["video"] for hit in hits}


def test_an_empty_index_finds_nothing(library):
    assert library([0]).index.search(np.ones(32), 3) == []
