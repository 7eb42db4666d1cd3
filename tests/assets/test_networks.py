import gc
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from showtell.assets.errors import ShowtellError
from showtell.assets.graph import stage_named
from showtell.assets.narration import extract
from showtell.assets.networks import loaded_once
from showtell.assets.project import Project
from showtell.assets.step import RunOptions, Step
from showtell.assets.store.vectors import read_vectors
from tests.footage import write_video
from tests.models.test_c3d import save_mmaction2
from tests.projects import make_project, run


@pytest.mark.parametrize("fails", [False, True])
def test_many_threads_load_a_model_once(project, fails):
    loads = []

    def load():
        loads.append(time.sleep(0.05))
        if fails:
            raise OSError("no such file")
        return "model"

    model = loaded_once(Step(Project.open(project), stage_named("videos"), RunOptions()), load)
    with ThreadPoolExecutor(4) as pool:
        calls = [pool.submit(model) for _ in range(4)]
    assert len(loads) == 1
    assert all(isinstance(c.exception(), ShowtellError) if fails else c.result() == "model" for c in calls)


def test_whisper_is_freed_when_its_stage_ends(tmp_path, monkeypatch):
    class Deaf:
        def __init__(self, step, model):
            loaded.append(weakref.ref(self))

        def transcribe(self, sound):
            return []

    loaded = []
    monkeypatch.setattr(extract, "load_transcriber", Deaf)
    write_video(tmp_path / "videos/a.mp4", audio_s=3)
    gc.disable()  # a run collects cycles only rarely
    try:
        run(tmp_path, "narration", settings={"narration.asr": "openai/whisper-tiny"})
        assert [model() for model in loaded] == [None]
    finally:
        gc.enable()


def test_a_videos_features_are_the_same_alone_and_among_others(tmp_path):
    save_mmaction2(tmp_path / "c3d.pth")
    settings = {"c3d.weights": str(tmp_path / "c3d.pth"), "frame_features.side": 28}
    assets, found = ("c3d_features", "frame_features"), []
    for names in (["a.mp4"], ["a.mp4", "b.mp4", "c.mp4"]):
        folder = make_project(tmp_path / str(len(names)), names)
        run(folder, *assets, settings=settings)
        store = Project.open(folder).store
        states = [store.require(asset) for asset in assets]
        found.append(
            {(s.record.asset, v): read_vectors(store.result_of(s, v)) for s in states for v in s.manifest}
        )
    alone, among = found
    assert len(among) == 3 * len(alone) == 6
    for key, vectors in alone.items():
        assert vectors.any() and [k for k in among if np.array_equal(among[k], vectors)] == [key]
