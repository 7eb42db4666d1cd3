"""The sensor and the schedule under the real `dagster dev`."""

import os
import signal
import sys
from contextlib import contextmanager
from pathlib import Path

import dagster as dg

from showtell.assets.presence import runs_in
from showtell.assets.project import Project
from showtell.assets.settings.file import save_settings
from tests.footage import write_video
from tests.projects import record, report, rows, write_srt
from tests.servers import serving, wait_for


@contextmanager
def dagster_dev(folder):
    command = [Path(sys.executable).parent / "showtell", "dev", "--project", folder]
    with dg.DagsterInstance.from_config(str(folder / ".dagster")) as instance, serving(command):
        yield instance


def ticks(instance, name):
    """Oldest first, those that have ended."""
    states = [state for state in instance.all_instigator_state() if state.instigator_name == name]
    found = [
        tick for state in states for tick in instance.get_ticks(state.instigator_origin_id, state.selector_id)
    ]
    return [tick for tick in reversed(found) if tick.status.value != "STARTED"]


def test_an_arrival_is_ingested_after_a_kill_and_the_schedule_then_retrains(demo, tmp_path):
    save_settings(
        demo,
        {"automation.watch_every_s": 1, "automation.settle_s": 1, "automation.retrain_cron": "* * * * *"},
    )
    write_srt(demo / "videos/new.srt", (0, 2, "Shake the lemon."))
    video, cobe = write_video(tmp_path / "new.mp4").read_bytes(), record(demo, "cobe_shards").version

    def statuses(job):
        return [run.status.value for run in reversed(instance.get_runs(dg.RunsFilter(job_name=job)))]

    with (demo / "videos/new.mp4").open("wb", buffering=0) as copy, dagster_dev(demo) as instance:
        copy.write(video[:1000])
        assert wait_for(lambda: ticks(instance, "arrivals"))[-1].skip_reason.startswith("Nothing new")
        with Project.open(demo).lock("frames"):  # holds the run still
            copy.write(video[1000:])
            copy.close()
            wait_for(lambda: "new.mp4" in {row["video"] for row in rows(demo, "videos")})
            wait_for(lambda: ticks(instance, "arrivals")[-1].skip_reason == "Ingest is under way.")
            [run] = runs_in(demo)
            os.kill(int(run.file.name.split(".")[1]), signal.SIGKILL)
        wait_for(lambda: "SUCCESS" in statuses("ingest"))
        wait_for(lambda: "SUCCESS" in statuses("retrain") and report(demo)["changes"])
        wait_for(lambda: (ticks(instance, "arrivals")[-1].skip_reason or "").startswith("Nothing new"))
        killed, finished, *later = statuses("ingest")
        assert (killed, finished) == ("FAILURE", "SUCCESS")
        assert len(later) <= 2  # each model that is promoted starts one more, for its index
    assert report(demo)["changes"][0].startswith("1 video added")
    assert [row["video"] for row in rows(demo, "failures")] == ["broken.mp4"]
    assert record(demo, "cobe_shards").version != cobe
