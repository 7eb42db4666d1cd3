import os
import time

import dagster as dg
import pytest

from showtell.assets.dagster_asset import ProjectResource
from showtell.assets.errors import ShowtellError
from showtell.assets.presence import present
from showtell.assets.project import Project
from showtell.assets.settings.file import save_settings
from showtell.pipelines.automation import arrivals, runs
from showtell.pipelines.definitions import build_automation, build_definitions
from showtell.pipelines.history import dagster_home
from tests.footage import write_video
from tests.projects import add_scenes, rows, run, write_srt

Status = dg.DagsterRunStatus


class Daemon:
    """Ticks by hand. The runs that it records are never executed."""

    def __init__(self, folder):
        resource = ProjectResource.at(folder)
        self.folder, self.cursor, self.instance = (
            folder,
            None,
            dg.DagsterInstance.local_temp(str(dagster_home(Project.open(folder)))),
        )
        self.definitions = dg.Definitions.merge(build_definitions(resource), build_automation(folder))

    def tick(self):
        context = dg.build_sensor_context(self.instance, self.cursor, definitions=self.definitions)
        result = self.definitions.resolve_sensor_def("arrivals").evaluate_tick(context)
        self.cursor = result.cursor
        return result.skip_message or result.run_requests[0].tags["showtell/cause"]

    def night(self):
        context = dg.build_schedule_context(
            self.instance, repository_def=self.definitions.get_repository_def()
        )
        result = self.definitions.resolve_schedule_def("nightly_retraining").evaluate_tick(context)
        return result.skip_message or sorted(key.path[0] for key in result.run_requests[0].asset_selection)

    def record(self, status, job="ingest", **tags):
        definition = self.definitions.resolve_job_def(job)
        return self.instance.create_run_for_job(definition, status=status, tags=definition.run_tags | tags)


@pytest.fixture
def daemon(demo):
    save_settings(demo, {"automation.settle_s": 0})
    return Daemon(demo)


def test_the_sensor_sees_videos_subtitles_and_captions_change_and_nothing_else(daemon, demo):
    (demo / "videos/notes.txt").write_text("not a video")
    save_settings(demo, {"grounding.training.epochs": 1})
    assert daemon.tick() == "Nothing new has finished arriving."
    (demo / "videos/caption.json").write_text("{}")
    assert daemon.tick() == "the captions changed"
    write_video(demo / "videos/new.mp4")
    (demo / "videos/recipe_005.mp4").unlink()
    for path in set(demo.glob("videos/recipe_006.*")) - {demo / "videos/recipe_006.mp4"}:
        path.unlink()
    assert daemon.tick() == "1 new or changed, 1 with other subtitles, 1 removed"
    (demo / "videos").rename(demo / "unmounted")
    with pytest.raises(ShowtellError, match="Cannot read the videos folder"):
        daemon.tick()


def test_runs_do_not_pile_up_and_training_does_not_hold_ingest_back(daemon, demo):
    write_video(demo / "videos/new.mp4")
    with present(demo, "a command", "ingest"):
        assert daemon.tick() == "Ingest is under way."
    with present(demo, daemon.record(Status.STARTED, "retrain").run_id, "training"):
        assert daemon.tick() == "1 new or changed"
    daemon.record(Status.STARTING)
    write_video(demo / "videos/newer.mp4", seed=1)
    assert daemon.tick() == "Ingest is under way."


def test_a_failure_waits_ever_longer_unless_a_file_changes(daemon, demo, monkeypatch):
    write_video(demo / "videos/new.mp4")
    failure = {"dagster/failure_reason": "STEP_FAILURE"}
    assert daemon.tick() == "1 new or changed"
    run(demo, "videos")
    daemon.record(Status.FAILURE, **failure)
    assert "in 30 minutes" in daemon.tick() and "in 30 minutes" in daemon.tick()
    with monkeypatch.context() as patch:
        patch.setattr(arrivals, "FIRST_WAIT_S", 0)
        assert daemon.tick() == arrivals.BEHIND
    daemon.record(Status.FAILURE, **failure)
    assert "in 60 minutes" in daemon.tick()
    write_srt(demo / "videos/new.srt", (0, 1, "Lemon."))
    assert daemon.tick() == "1 with other subtitles"


def test_a_killed_run_is_closed_and_tried_again_at_once_but_only_once(daemon, demo, monkeypatch):
    write_video(demo / "videos/new.mp4")
    daemon.tick()
    killed = daemon.record(Status.STARTED)
    (demo / f".locks/runs/{killed.run_id}.1.ingest").touch()
    assert daemon.tick() == "1 new or changed"
    assert daemon.instance.get_run_by_id(killed.run_id).status == Status.FAILURE
    daemon.record(Status.STARTING)  # killed before it could take its lock
    assert daemon.tick() == "Ingest is under way."
    monkeypatch.setattr(runs, "START_WITHIN_S", -1)
    assert "did not finish" in daemon.tick()


def test_another_projects_job_of_the_same_name_is_neither_waited_for_nor_closed(project, monkeypatch):
    daemon = Daemon(project)
    save_settings(project, {"automation.settle_s": 0})
    theirs = daemon.instance.create_run_for_job(dg.job(name="ingest")(lambda: None), status=Status.STARTED)
    monkeypatch.setattr(runs, "START_WITHIN_S", -1)
    assert daemon.tick() == "3 new or changed"
    assert daemon.instance.get_run_by_id(theirs.run_id).status == Status.STARTED


def test_a_run_that_the_user_cancelled_is_not_started_again(daemon, demo):
    write_video(demo / "videos/new.mp4")
    run(demo, "videos")
    daemon.record(Status.CANCELED, "update_everything")
    assert daemon.tick() == "The last ingest did not finish. The next starts when a file changes."


def test_files_still_being_copied_wait_and_the_others_do_not(project, monkeypatch):
    def ingested():
        run(project, "videos", settled_only=True)
        return {row["video"]: (row["bytes"], row["subtitles"]) for row in rows(project, "videos")}

    run(project, "videos")
    before = ingested()
    for seed, name in enumerate(["whole", "open", "waits"], 5):
        write_srt(write_video(project / f"videos/{name}.mp4", seed=seed).with_suffix(".srt"), (0, 1, "Leek."))
    os.utime(project / "videos/whole.mp4", (0, 0))
    (project / "videos/b.mp4").rename(project / "videos/b.mov")
    before["b.mov"] = before.pop("b.mp4")
    assert ingested() == before  # all were written just now, but a renamed file is known to be whole

    later = time.time() + 60
    monkeypatch.setattr(time, "time", lambda: later)
    with (
        (project / "videos/open.mp4").open("ab"),
        (project / "videos/waits.srt").open("ab"),
        (project / "videos/a.mp4").open("ab") as known,
    ):
        known.write(b"more" * 9999)
        found = ingested()
    assert found.keys() - before.keys() == {"whole.mp4"} and found["a.mp4"] == before["a.mp4"]
    assert ingested().keys() - found.keys() == {"open.mp4", "waits.mp4"}


def test_the_schedule_retrains_only_the_model_whose_shards_changed(daemon, demo):
    assert daemon.night() == "The shards have not changed since the last reports."
    run(demo, "grounding_shards", "cobe_shards", settings={"pseudo_boxes.threshold": 0.4})
    assert daemon.night() == ["cobe_checkpoint", "cobe_report"]
    daemon.record(Status.STARTING, "retrain")
    assert daemon.night() == "Training is under way."


def test_both_run_by_default_and_follow_their_settings(scenes):
    save_settings(scenes, {"automation.retrain_cron": "30 1 * * 6", "automation.timezone": "Asia/Tokyo"})
    daemon = Daemon(scenes)
    [sensor], [schedule] = daemon.definitions.sensors, daemon.definitions.schedules
    assert sensor.default_status.value == schedule.default_status.value == "RUNNING"
    assert (schedule.cron_schedule, schedule.execution_timezone) == ("30 1 * * 6", "Asia/Tokyo")
    add_scenes(scenes, "test", "new")
    run(scenes, "grounding_shards")
    assert daemon.night() == ["grounding_checkpoint", "grounding_report"]
    for key, value in {"automation.retrain_cron": "at night", "automation.timezone": "Mars"}.items():
        with pytest.raises(ShowtellError, match=key):
            save_settings(scenes, {key: value})


def test_a_library_whose_videos_are_all_still_arriving_is_not_an_empty_one(project):
    run(project, "videos")
    for video in project.glob("videos/*.mp4"):
        video.unlink()
    write_video(project / "videos/new.mp4", seed=9)
    assert Daemon(project).tick() == "Nothing new has finished arriving."
    with pytest.raises(ShowtellError, match="finished arriving"):
        run(project, "videos", settled_only=True)
