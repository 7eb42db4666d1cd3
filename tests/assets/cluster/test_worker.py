"""What a worker does, without Ray."""

import dataclasses
import sys
from contextlib import nullcontext

import pytest

from showtell.assets.cluster.worker import Snapshot, Worker
from showtell.assets.errors import ShowtellError
from showtell.assets.graph import STAGES, stage_named
from showtell.assets.project import Project
from showtell.assets.settings.file import save_settings
from showtell.assets.step import RunOptions, Step
from showtell.assets.store.provenance import source_hash
from showtell.assets.store.state import Entry
from tests.projects import run


def snapshot_of(folder, stage, videos):
    project = Project.open(folder)
    inputs = project.require(stage.name).record.inputs
    return Snapshot(folder, project.settings, source_hash(), stage, inputs, frozenset(videos))


def test_every_stage_gives_a_worker_with_one_video_the_drivers_key_and_loads_nothing(demo):
    project = Project.open(demo)
    stages = [s for s in STAGES if s.per_video and s.needs and not s.name.endswith("_shards")]
    assert len(stages) >= 8
    for stage in stages:
        finished = project.require(stage.name).finished
        video = min(finished.keys() & project.require("videos").manifest.keys())
        (worker := Worker()).prepare(snapshot_of(demo, stage, [video]))
        assert worker.keys == {video: finished[video].key} and not worker.ran_model, stage.name


def test_only_the_videos_of_a_stage_go_to_the_cluster(project, monkeypatch):
    run(project, "videos", settings={"engine": "ray"})
    step, sent = Step(Project.open(project), stage_named("frames"), RunOptions()), []

    def on_cluster(step, pending, stored):
        sent.extend(pending.values())
        return nullcontext(Entry(key, None, {}) for key in pending)

    monkeypatch.setattr(Step, "on_cluster", on_cluster)
    for items in (["fitted first"], step.videos, ["a segment"]):
        step.refresh({item: step.key(item) for item in items}, lambda item, result: {})
    assert sent == list(step.videos)


def test_a_machine_with_other_code_or_another_store_is_refused(project, tmp_path):
    run(project, "narration")
    snapshot = snapshot_of(project, stage_named("narration"), [])
    with pytest.raises(ShowtellError, match="code differs"):
        Worker().prepare(dataclasses.replace(snapshot, source="other"))
    with pytest.raises(ShowtellError, match="at the same paths"):
        Worker().prepare(dataclasses.replace(snapshot, folder=tmp_path / "elsewhere"))
    assert not (tmp_path / "elsewhere").exists()


def test_without_ray_the_run_says_what_to_install(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    save_settings(project, {"engine": "ray"})
    with pytest.raises(ShowtellError, match=r"Ray is not installed.*\[ray\]"):
        Project.open(project).check_paths()
