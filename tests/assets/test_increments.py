"""A run does only what a change calls for, and ends where a fresh run would."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st

from showtell.assets.errors import ShowtellError
from showtell.assets.graph import stage_named
from showtell.assets.project import Project
from showtell.assets.settings.file import save_settings
from showtell.assets.shards import writer
from showtell.assets.store.state import total
from tests.footage import write_video
from tests.projects import add_scenes, computed, contents, rows, run, write_srt

SHARDS = ("grounding_shards", "cobe_shards")
NAMES = ["a", "b", "deep/c"]
LINES = [
    (0, 2, "Shake the whole lemon."),
    (4, 6, "Now the sliced tomato and the carrot."),
    (9, 11, "A lemon."),
]
SETTINGS = [
    {"pseudo_boxes.threshold": 0.3},
    {"pseudo_boxes.threshold": 0.5},
    {"pseudo_boxes.window_s": 0.5},
    {"pseudo_boxes.window_s": 2.0},
    {"frames.jpeg_quality": 60},
    {"c3d.stride": 8},
    {"shards.max_megabytes": 0.02},
]
name, draw = st.sampled_from(NAMES), st.integers(0, 3)
change = st.one_of(
    st.tuples(st.just("put"), name, draw),
    st.tuples(st.just("caption"), name, st.sets(st.sampled_from(LINES))),
    st.tuples(st.just("move"), name, name),
    st.tuples(st.sampled_from(["remove", "touch", "spoil"]), name, st.none()),
    st.tuples(st.just("set"), name, st.sampled_from(SETTINGS)),
    st.tuples(st.just("run"), name, st.sampled_from([SHARDS, SHARDS, ("frames",), ("pseudo_boxes",)])),
)


def apply(project, source, kind, name, given):
    video = project / f"videos/{name}.mp4"
    video.parent.mkdir(exist_ok=True)
    if kind == "put":
        shutil.copy(source / f"videos/recipe_00{given}.mp4", video)
        if not video.with_suffix(".srt").exists():
            write_srt(video.with_suffix(".srt"), *LINES)
    elif kind == "caption" and given:
        write_srt(video.with_suffix(".srt"), *sorted(given))
    elif kind == "caption":
        video.with_suffix(".srt").unlink(missing_ok=True)
    elif kind == "spoil":
        video.write_bytes(b"not a video")
    elif kind == "set":
        save_settings(project, given)
    elif kind == "run":
        run(project, *given)
    elif video.exists() and kind == "move":
        (project / f"videos/{given}").parent.mkdir(exist_ok=True)
        video.rename(project / f"videos/{given}.mp4")
    elif video.exists():
        video.touch() if kind == "touch" else video.unlink()


def with_fitted_models(source, folder):
    """An empty project that has the demo's C3D and detector, which are pinned and slow to fit."""
    shutil.copytree(source / "labelled", folder / "labelled")
    for asset in ("c3d_weights", "epic_detector", "model_commit"):
        shutil.copytree(source / "store/results" / asset, folder / "store/results" / asset)
    shutil.copy(source / "showtell.toml", folder)
    off = {
        "grounding.annotations": "",
        "cobe.annotations": "",
        "frame_features.model": "off",
        "narration.asr": "off",
    }
    save_settings(folder, off | {"split.test": 0.2, "device": "cpu"})
    return folder


RUN = ("run", "a", SHARDS)


@settings(
    max_examples=int(os.environ.get("SHOWTELL_TEST_EXAMPLES", 4)),
    derandomize=True,
    deadline=None,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(changes=st.lists(change, min_size=6, max_size=14), keeps_dead_samples=st.booleans())
@example(
    changes=[
        ("put", "b", 2),
        RUN,
        ("remove", "b", None),
        RUN,
        ("put", "deep/c", 2),
        ("caption", "a", {LINES[1]}),
        RUN,
        ("set", "a", SETTINGS[2]),
        ("put", "b", 1),
        ("caption", "a", set(LINES)),
    ],
    keeps_dead_samples=True,
)
def test_after_any_changes_the_tables_and_samples_equal_a_fresh_runs(
    finished_demo, changes, keeps_dead_samples
):
    source = finished_demo[0]
    with tempfile.TemporaryDirectory() as scratch, pytest.MonkeyPatch.context() as patch:
        if keeps_dead_samples:
            patch.setattr(writer, "SMALL_BYTES", 0)
            patch.setattr(writer, "MAX_DEAD_SHARE", 0.7)
        project, fresh = (with_fitted_models(source, Path(scratch) / name) for name in ("grown", "fresh"))
        for one in [("put", "always", 4), ("put", "a", 0), RUN, *changes, RUN]:
            apply(project, source, *one)
        for part in ("videos", "store/ledger"):
            shutil.copytree(project / part, fresh / part)
        shutil.copy(project / "showtell.toml", fresh)
        assert computed(run(fresh, *SHARDS))["frames"] > 0
        assert contents(project) == contents(fresh)
        assert computed(run(project, *SHARDS)) == {}


def test_a_renamed_or_touched_video_computes_nothing(demo):
    for path in demo.glob("videos/recipe_005.*"):
        path.rename(path.with_name(f"new {path.name}"))
    (demo / "videos/recipe_006.mp4").touch()
    assert computed(run(demo)) == {}
    assert "new recipe_005.mp4" in {video for video, _, _ in contents(demo)["grounding_shards"].values()}


def test_a_changed_subtitle_decodes_nothing_and_detects_only_the_newly_needed_frames(demo):
    write_video(demo / "videos/new.mp4", seconds=12)
    write_srt(demo / "videos/new.srt", (1, 2, "Lemon."))
    run(demo, *SHARDS)
    before = Project.open(demo).store.require("detections").manifest
    write_srt(demo / "videos/new.srt", (1, 2, "Lemon."), (5, 6, "Lemon."))
    assert (
        computed(run(demo, *SHARDS)).keys().isdisjoint({"videos", "frames", "frame_features", "c3d_features"})
    )
    after = Project.open(demo).store.require("detections").manifest
    anew = {video: entry for video, entry in after.items() if entry.key != before[video].key}
    assert (total(anew, "frames"), total(anew, "frames detected")) == (8, 4)  # 0 to 3, then 3 to 7


def test_a_changed_threshold_runs_no_detector(demo):
    done = run(demo, *SHARDS, settings={"pseudo_boxes.threshold": 0.3})
    assert computed(done).keys() == {"pseudo_boxes", "cobe_shards"} and done["detections"].load_seconds == 0


def test_an_arrival_leaves_the_old_tars_and_writes_only_its_own_samples(scenes):
    before = {path: path.stat().st_ctime_ns for path in scenes.glob("store/shards/*/*/*/*.tar")}
    add_scenes(scenes, "train", "new")
    run(scenes, "grounding_shards")
    [new] = set(scenes.glob("store/shards/*/*/*/*.tar")) - before.keys()
    assert {path: path.stat().st_ctime_ns for path in before} == before
    assert new.read_bytes().count(b'"video_id"') == 1


def test_a_folder_that_is_missing_empty_or_behind_a_broken_link_is_an_error(project, tmp_path):
    write_video(tmp_path / "drive/d.mp4", seed=5)
    (project / "videos/more").symlink_to(tmp_path / "drive")
    run(project, "videos")
    (tmp_path / "drive").rename(tmp_path / "unmounted")
    with pytest.raises(ShowtellError, match="Mount its drive"):
        run(project, "videos")
    (project / "videos").rename(tmp_path / "gone")
    with pytest.raises(ShowtellError, match="Cannot read the videos folder"):
        run(project, "videos")
    (project / "videos").mkdir()
    with pytest.raises(ShowtellError, match="no videos"):
        run(project, "videos")
    assert len(rows(project, "videos")) == 4


def test_a_local_backbone_is_watched(project):
    (project / "backbone").mkdir()
    save_settings(project, {"cobe.network.backbone": "./backbone"})
    before = stage_named("cobe_checkpoint").stamps_in(Project.open(project))
    (project / "backbone/model.safetensors").write_text("other weights")
    assert stage_named("cobe_checkpoint").stamps_in(Project.open(project)) != before
