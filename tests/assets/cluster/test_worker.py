"""What a worker does, without Ray."""

import dataclasses
import sys

import pytest

from showtell.assets.cluster.worker import Snapshot, Worker
from showtell.assets.errors import ShowtellError
from showtell.assets.graph import STAGES, stage_named
from showtell.assets.project import Project
from showtell.assets.settings.file import save_settings
from showtell.assets.store.provenance import source_hash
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
        video, entry = min(
            project.require(stage.name).finished.items(), key=lambda pair: (len(pair[0]), pair[0])
        )
        (worker := Worker()).prepare(snapshot_of(demo, stage, [video]))
        assert worker.keys == {video: entry.key} and not worker.ran_model, stage.name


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
