import os
import shutil

import pytest

from showtell.assets.errors import ShowtellError
from tests.footage import write_video
from tests.projects import computed, make_project, record, rows, run, splits


def test_a_new_video_computes_only_itself_and_a_renamed_one_nothing(project):
    run(project, "frames", "narration")
    before, videos = splits(project), project / "videos"
    for suffix in (".mp4", ".srt"):
        (videos / f"a{suffix}").rename(videos / f"-a's: b.c{suffix}")
    (videos / "b.mp4").touch()
    assert computed(run(project, "frames", "narration")) == {}
    assert splits(project)["-a's: b.c.mp4"] == before["a.mp4"]
    write_video(videos / "deep/er/a.MP4", seed=9)
    assert computed(run(project, "frames", "narration")) == {"videos": 1, "narration": 1, "frames": 1}


def test_a_run_with_nothing_to_do_adds_no_state(project):
    run(project, "frames")
    run(project, "frames")
    assert (record(project, "videos").number, record(project, "frames").number) == (1, 1)


def test_a_copy_is_one_video_named_after_the_file_with_subtitles(project):
    shutil.copy(project / "videos/c.mp4", project / "videos/0 copy.mp4")
    run(project, "videos")
    assert list(splits(project)) == ["a.mp4", "b.mp4", "c.mp4"]


def test_bad_files_are_set_aside_by_name_and_the_rest_finish(project):
    whole = write_video(project / "whole.mp4", 20, options=("-movflags", "+faststart")).read_bytes()
    (project / "videos/half.mp4").write_bytes(whole[: len(whole) // 2])
    (project / "videos/empty.mp4").touch()
    tallies = run(project, "frames")
    assert (tallies["videos"].failed, tallies["frames"].computed) == (2, 3)
    reasons = {row["video"]: row["reason"] for row in rows(project, "failures")}
    assert "truncated" in reasons["half.mp4"] and "empty" in reasons["empty.mp4"]


def test_a_name_that_is_not_utf8_is_read_and_shown_escaped(tmp_path):
    project = make_project(tmp_path, [os.fsdecode(b"caf\xe9/th\xe9.mp4")])
    run(project, "frames", "narration")
    assert {row["video"] for row in rows(project, "narration")} == {r"caf\xe9/th\xe9.mp4"}
    assert len(rows(project, "frames")) == 3


def test_a_limit_takes_the_first_videos_and_removes_none(project):
    run(project, "videos", limit=2)
    assert list(splits(project)) == ["a.mp4", "b.mp4"]
    run(project, "videos", limit=1)
    assert list(splits(project)) == ["a.mp4", "b.mp4"]


def test_an_emptied_folder_is_an_error_and_not_an_empty_library(project):
    run(project, "videos")
    shutil.rmtree(project / "videos")
    (project / "videos").mkdir()
    with pytest.raises(ShowtellError, match="no videos"):
        run(project, "videos")
    assert len(splits(project)) == 3
