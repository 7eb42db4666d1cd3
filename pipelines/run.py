"""Runs stages as a Dagster run in this process, and tells the user how each went."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import dagster as dg

from showtell.assets.dagster_asset import ProjectResource
from showtell.assets.errors import ShowtellError
from showtell.assets.project import Project
from showtell.assets.stage import Stage
from showtell.assets.store.incremental import Tally
from showtell.pipelines.definitions import JOB, build_definitions
from showtell.pipelines.history import dagster_home

COUNTS = [field.name for field in dataclasses.fields(Tally)]
# Dagster would otherwise pipe the terminal through a file, and there would be no progress bars.
NO_CAPTURE = {"module": "dagster.core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"}


def materialized(event: dg.DagsterEvent) -> dict[str, Any]:
    return {name: value.value for name, value in event.materialization.metadata.items()}


def cause_of(event: dg.DagsterEvent) -> str:
    failure = event.step_failure_data
    if failure.user_failure_data:
        return f"{event.step_key}: {failure.user_failure_data.description}"
    error = failure.error and (failure.error.cause or failure.error)
    if error and error.cls_name in ("DagsterExecutionInterruptedError", "KeyboardInterrupt"):
        return f"{event.step_key}: stopped. The next run goes on from what was finished."
    if error and error.cls_name in ("OSError", "PermissionError"):  # the machine's fault, such as a full disk
        return f"{event.step_key}: {error.message.strip()}"
    return f"{event.step_key}: {error.to_string() if error else 'failed'}"


def run_stages(
    project: Project, stages: Sequence[Stage], limit: int | None = None, retry_failed: bool = False
) -> dict[str, dict[str, float]]:
    """Gives each asset's counts and times. A failed asset stops those after it, and raises at the end."""
    resource = ProjectResource(folder=str(project.folder), limit=limit, retry_failed=retry_failed)
    job = build_definitions(resource).resolve_job_def(JOB)
    with project.lock("history"):  # the first to open the history creates its tables
        instance = dg.DagsterInstance.local_temp(str(dagster_home(project)), {"compute_logs": NO_CAPTURE})
    with instance:
        result = job.execute_in_process(
            run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
            instance=instance,
            asset_selection=[dg.AssetKey(stage.name) for stage in stages],
            raise_on_error=False,
        )
    if not result.success:
        raise ShowtellError(
            "\n".join(map(cause_of, result.get_step_failure_events())) or "The run was stopped."
        )
    shown = {event.step_key: materialized(event) for event in result.get_asset_materialization_events()}
    return {stage.name: {name: shown[stage.name][name] for name in COUNTS} for stage in stages}
