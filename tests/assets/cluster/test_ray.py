"""`showtell run` on a real cluster of two nodes. The tests share it, and the last takes a node away."""

import importlib.util
import json
import shutil

import pytest

from showtell.assets.project import Project
from showtell.assets.settings.file import save_settings
from tests.footage import write_video
from tests.projects import contents, make_project, rows, run
from tests.ray_cluster import namespace, why_impossible

ON_RAY = {"engine": "ray", "ray.worker_cpus": 1}
ALWAYS = 1000


@pytest.fixture(scope="module")
def possible():
    if not importlib.util.find_spec("ray"):
        pytest.skip("Ray is not installed")
    if why := why_impossible():
        pytest.skip(why)


@pytest.fixture(scope="module")
def cluster(possible):
    with namespace() as cluster:
        cluster.start()
        yield cluster


def run_on(cluster, project, asset, faults=None, fails=False, **variables):
    save_settings(project, ON_RAY)
    cluster.sabotage(faults or {})
    arguments = ["run", "--project", project, "--select", asset, "--json"]
    done = cluster.run("showtell", *arguments, fails=fails, **variables)
    return done.stderr if fails else json.loads(done.stdout)[asset]


def test_features_are_the_same_bytes_and_each_worker_loads_the_model_once(cluster, demo):
    def features():
        store = Project.open(demo).store
        state = store.require("c3d_features")
        return {video: store.result_of(state, video).read("rows.parquet") for video in state.manifest}

    before = features()
    shutil.rmtree(demo / "store/results/c3d_features")
    counts = run_on(cluster, demo, "c3d_features")
    assert counts["computed"] == len(before) > 4 and counts["load_seconds"] > 0
    assert features() == before
    readers = (cluster.home / "opened").read_text().split()
    # Each reads the file once for its checksum, and once to load it.
    assert [readers.count(worker) for worker in set(readers)] in ([2], [2, 2])


def test_a_video_that_always_kills_its_worker_is_set_aside_and_no_other(cluster, project, tmp_path):
    clean = shutil.copytree(project, tmp_path / "clean")
    run(clean, "narration")
    counts = run_on(cluster, project, "narration", {"a.srt": ALWAYS, "b.srt": 2})
    assert (counts["computed"], counts["failed"], cluster.left("b.srt")) == (2, 1, 0)
    [failure] = rows(project, "failures")
    assert failure["video"] == "a.mp4" and "killed four workers" in failure["reason"]
    assert cluster.left("a.srt") == ALWAYS - 4
    assert rows(project, "narration") == [r for r in rows(clean, "narration") if r["video"] != "a.mp4"]


def test_workers_that_die_on_every_video_stop_the_run_and_mark_nothing(cluster, tmp_path):
    project = make_project(tmp_path, ["a.mp4"])
    run(project, "narration")
    make_project(tmp_path, ["a.mp4", "b.mp4"])
    said = run_on(cluster, project, "narration", {"a.srt": ALWAYS, "b.srt": ALWAYS}, fails=True)
    assert "the machine may be at fault: they also die without it" in said
    assert run(project, "narration", settings={"engine": "local"})["narration"].computed == 1
    assert rows(project, "failures") == []


def test_a_model_that_kills_workers_as_it_loads_is_not_blamed_on_the_one_video_that_needs_it(
    cluster, project
):
    write_video(project / "videos/spoken.mp4", seed=7, audio_s=3)
    (project / "whisper").mkdir()
    (project / "whisper/config.json").write_text("{}")
    save_settings(project, {"narration.asr": "./whisper"})
    said = run_on(cluster, project, "narration", {"showtell.models.speech": ALWAYS}, fails=True)
    assert "spoken.mp4" in said and "died while it loaded the model" in said
    markers = [
        json.loads(path.read_text()) for path in project.glob("store/results/narration/*/*/*/done.json")
    ]
    assert [marker["reason"] for marker in markers] == [None] * 3


def test_a_node_that_is_killed_loses_nothing(cluster, tmp_path):
    names = [f"{number}.mp4" for number in range(4)]
    project = make_project(tmp_path / "project", names)
    clean = shutil.copytree(project, tmp_path / "clean")
    run(clean, "frames")
    assert run_on(cluster, project, "frames", {"frames.zip node": 1})["computed"] == 4
    assert cluster.left("frames.zip node") == 0 and contents(project) == contents(clean)


def test_without_a_cluster_it_says_how_to_start_one(possible, project):
    with namespace() as nothing:
        assert "no Ray cluster was found" in run_on(nothing, project, "frames", fails=True)
        assert "answers at" in run_on(nothing, project, "frames", fails=True, RAY_ADDRESS="127.0.0.1:6379")
