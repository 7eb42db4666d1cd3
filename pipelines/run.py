"""Runs stages as a Dagster run in this process, and tells the user how each went."""

import dataclasses
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import dagster as dg
from sqlalchemy.exc import DatabaseError

from showtell.assets.dagster_asset import ProjectResource
from showtell.assets.errors import ShowtellError
from showtell.assets.progress import console
from showtell.assets.project import Project
from showtell.assets.stage import Stage
from showtell.assets.store.incremental import Tally
from showtell.pipelines.automation.runs import close_killed_runs
from showtell.pipelines.definitions import build_definitions
from showtell.pipelines.history import dagster_home, open_instance
from showtell.pipelines.jobs import update_everything
from showtell.pipelines.printing import visible

COUNTS = [field.name for field in dataclasses.fields(Tally)]
# Dagster would otherwise pipe the terminal through a file, and there would be no progress bars.
NO_CAPTURE = {"module": "dagster.core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"}
QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def materialized(event: dg.DagsterEvent) -> dict[str, Any]:
    return {name: value.value for name, value in event.materialization.metadata.items()}


def cause_of(event: dg.DagsterEvent) -> str:
    failure = event.step_failure_data
    if failure.user_failure_data:
        return f"{event.step_key}: {failure.user_failure_data.description}"
    error = failure.error and (failure.error.cause or failure.error)
    if error and error.cls_name in ("DagsterExecutionInterruptedError", "KeyboardInterrupt"):
        return f"{event.step_key}: stopped. The next run goes on from what was finished."
    if error and error.cls_name == "DagsterAssetCheckFailedError":
        return f"{event.step_key}: a blocking check failed, so nothing is made from these shards."
    if error and error.cls_name in ("OSError", "PermissionError"):  # the machine's fault, such as a full disk
        return f"{event.step_key}: {error.message.strip()}"
    return f"{event.step_key}: {error.to_string() if error else 'failed'}"


@contextmanager
def open_history(project: Project) -> Iterator[dg.DagsterInstance]:
    home = dagster_home(project)
    try:
        with open_instance(project, {"compute_logs": NO_CAPTURE}) as instance:
            close_killed_runs(instance, project.folder)
            yield instance
    except (DatabaseError, sqlite3.DatabaseError) as error:
        raise ShowtellError(
            f"Cannot keep Dagster's history in {home}: {getattr(error, 'orig', error)}. "
            "Free some space, or delete that folder if it is damaged: no result depends on it."
        ) from error


def run_job(
    project: Project, job_name: str, resource: dict[str, Any], **options: Any
) -> dg.ExecuteInProcessResult:
    """`resource` holds ProjectResource's fields. A failed step stops those after it, and then raises."""
    definitions = build_definitions(ProjectResource.at(project.folder))
    config = resource | {"experiment": dict(project.experiment.overrides)}
    with open_history(project) as instance:
        result = definitions.resolve_job_def(job_name).execute_in_process(
            run_config={"resources": {"project": {"config": config}}} | QUIET,
            instance=instance,
            raise_on_error=False,
            **options,
        )
    for check in result.get_asset_check_evaluations():
        if not check.passed:
            finding = check.metadata["finding"].value
            console.print(visible(f"Check {check.check_name} of {check.asset_key.path[0]} failed: {finding}"))
    if not result.success:
        raise ShowtellError(
            "\n".join(map(cause_of, result.get_step_failure_events())) or "The run was stopped."
        )
    return result


def run_stages(project: Project, stages: Sequence[Stage], **resource: Any) -> dict[str, dict[str, float]]:
    """Gives each asset's counts and times."""
    selection = [dg.AssetKey(stage.name) for stage in stages]
    result = run_job(project, update_everything.name, resource, asset_selection=selection)
    shown = {event.step_key: materialized(event) for event in result.get_asset_materialization_events()}
    return {stage.name: {name: shown[stage.name][name] for name in COUNTS} for stage in stages}
