"""Which of a project's runs are really under way. To Dagster, a killed one stays started for good."""

import time
from collections.abc import Collection
from pathlib import Path

import dagster as dg

from showtell.assets.graph import STAGES
from showtell.assets.presence import runs_in
from showtell.assets.stage import Stage
from showtell.pipelines.jobs import JOB_TAG, STAGES_OF_JOB

Status = dg.DagsterRunStatus
LAUNCHED = [Status.STARTING, Status.STARTED, Status.CANCELING]
UNFINISHED = [Status.QUEUED, *LAUNCHED]
START_WITHIN_S = 300


def works_on(run: dg.DagsterRun, stages: Collection[Stage]) -> bool:
    whole_job = {dg.AssetKey(stage.name) for stage in STAGES_OF_JOB.get(run.tags.get(JOB_TAG, ""), ())}
    return any(dg.AssetKey(stage.name) in (run.asset_selection or whole_job) for stage in stages)


def unfinished_runs(instance: dg.DagsterInstance, stages: Collection[Stage]) -> list[dg.DagsterRun]:
    return [run for run in instance.get_runs(dg.RunsFilter(statuses=UNFINISHED)) if works_on(run, stages)]


def silent_s(instance: dg.DagsterInstance, run: dg.DagsterRun) -> float:
    records = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
    return time.time() - records[0].timestamp if records else 0.0


def close_killed_runs(instance: dg.DagsterInstance, folder: Path) -> None:
    presences = runs_in(folder)
    alive = {presence.run_id for presence in presences if presence.alive}
    killed = {presence.run_id for presence in presences} - alive
    for run in instance.get_runs(dg.RunsFilter(statuses=LAUNCHED)):
        unheard = (
            run.run_id not in alive and works_on(run, STAGES) and silent_s(instance, run) > START_WITHIN_S
        )
        if run.run_id in killed or unheard:
            instance.report_run_failed(
                run, "Its process was killed. The next run goes on from what it finished."
            )
    for presence in presences:
        if presence.run_id in killed:
            presence.file.unlink(missing_ok=True)
