"""The sensor that starts ingest when videos or subtitles are added, changed or removed."""

import json
import time
from pathlib import Path

import dagster as dg

from showtell.assets.graph import INGEST
from showtell.assets.narration.stage import caption_file, narration
from showtell.assets.presence import runs_in
from showtell.assets.project import Project
from showtell.assets.settings.file import FILE_NAME, dotted
from showtell.assets.settings.schema import Automation
from showtell.assets.store.keys import digest, digest_lists
from showtell.assets.videos.settling import is_arriving
from showtell.pipelines.automation.runs import close_killed_runs, unfinished_runs, works_on
from showtell.pipelines.jobs import ingest
from showtell.pipelines.status import folder_changes

FIRST_WAIT_S, LONGEST_WAIT_S = 1800, 86_400  # before a failed ingest of the same files is tried again
RUNS_SEARCHED = 50
BEHIND = "an earlier ingest did not finish, or a checkpoint was promoted"


def captions_changed(project: Project) -> bool:
    state, key = project.store.current("narration"), "narration.captions"
    if not state or state.record.files.get(key) == narration.stamps_in(project).get(key):
        return False
    path, settle_s = caption_file(project).get(key), project.settings.automation.settle_s
    return not (path and is_arriving(path, settle_s))


def ingest_is_behind(project: Project) -> bool:
    """Whether a stage has yet to see the current state of one that it needs, or a promotion."""
    states = {stage.name: project.store.current(stage.name) for stage in INGEST}
    return states["videos"] is not None and any(
        not (state := states[stage.name])
        or stage.lags_promotion(project.store, state)
        or any(
            (latest := states.get(need)) and latest.record.version != given.version
            for need, given in state.record.inputs.items()
        )
        for stage in INGEST
    )


def wait_after(record: dg.RunRecord, tries: int) -> float:
    """Seconds from its end until the same files are tried again."""
    run = record.dagster_run
    if run.status == dg.DagsterRunStatus.CANCELED:
        return float("inf")
    if (
        tries == 1 and run.tags.get("dagster/failure_reason") != "STEP_FAILURE"
    ):  # killed, and may be luckier now
        return 0.0
    return min(LONGEST_WAIT_S, FIRST_WAIT_S * 2.0 ** min(tries - 1, 10))


def arrivals_sensor(folder: Path, settings: Automation) -> dg.SensorDefinition:
    @dg.sensor(
        job=ingest,
        minimum_interval_seconds=settings.watch_every_s,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Starts ingest when videos or subtitles are added, changed or removed.",
    )
    def arrivals(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        if not (folder / FILE_NAME).exists():
            return dg.SkipReason("There is no project yet.")
        instance, project = context.instance, Project.open(folder)
        close_killed_runs(instance, folder)
        if not project.settings.videos.folder:
            return dg.SkipReason("This project has no videos folder.")
        if unfinished_runs(instance, INGEST) or any(run.work == "ingest" for run in runs_in(folder)):
            return dg.SkipReason("Ingest is under way.")
        if rival := project.lease.rival():
            return dg.SkipReason(f"Another project, on {rival}, is writing to the store.")

        changes = folder_changes(project, settled_only=True)  # a missing folder fails the tick
        news = str(changes) or ("the captions changed" if captions_changed(project) else "")
        if not (changes.files and (news or ingest_is_behind(project))):
            context.update_cursor("")
            return dg.SkipReason("Nothing new has finished arriving.")

        # What a failed run met. It is not tried again at once, unless one of these changes.
        attempt = digest(
            digest_lists(changes.files.items()),
            [stage.stamps_in(project) for stage in INGEST],
            dotted(project.settings),
        )
        tried, tries = json.loads(context.cursor or '["", 0]')
        tries = tries if tried == attempt else 0
        records = instance.get_run_records(limit=RUNS_SEARCHED)
        last = next((record for record in records if works_on(record.dagster_run, INGEST)), None)
        cancelled = last and last.dagster_run.status == dg.DagsterRunStatus.CANCELED
        if last and (tries or (cancelled and not news)):
            left_s = (
                (last.end_time or last.update_timestamp.timestamp()) + wait_after(last, tries) - time.time()
            )
            if left_s > 0:
                again = "" if cancelled else f"in {left_s / 60:.0f} minutes, or "
                return dg.SkipReason(
                    f"The last ingest did not finish. The next starts {again}when a file changes."
                )
        context.update_cursor(json.dumps([attempt, tries + 1]))
        return dg.RunRequest(
            run_config={"resources": {"project": {"config": {"settled_only": True}}}},
            tags={"showtell/cause": news or BEHIND},
        )

    return arrivals
