"""The schedule that trains and scores each model again, if its shards changed."""

from pathlib import Path

import dagster as dg
import tzlocal

from showtell.assets.graph import TRAINING
from showtell.assets.project import Project
from showtell.assets.settings.file import FILE_NAME
from showtell.assets.settings.schema import Automation
from showtell.assets.store.store import Store
from showtell.pipelines.automation.runs import close_killed_runs, unfinished_runs
from showtell.pipelines.jobs import retrain

SCHEDULE = "nightly_retraining"


def shards_changed(store: Store, model: str) -> bool:
    shards, report = store.current(f"{model}_shards"), store.current(f"{model}_report")
    if not shards or shards.record.off:
        return False
    return not report or report.record.inputs[f"{model}_shards"].version != shards.record.version


def is_experiment(run: dg.DagsterRun) -> bool:
    resources: dict = run.run_config.get("resources", {})  # type: ignore[assignment]
    return bool(resources.get("project", {}).get("config", {}).get("experiment"))


def nightly_schedule(folder: Path, settings: Automation) -> dg.ScheduleDefinition:
    @dg.schedule(
        name=SCHEDULE,
        job=retrain,
        cron_schedule=settings.retrain_cron,
        execution_timezone=settings.timezone or tzlocal.get_localzone_name() or "UTC",
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description="Trains and scores each model whose shards changed since its last report.",
    )
    def schedule(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        if not (folder / FILE_NAME).exists():
            return dg.SkipReason("There is no project yet.")
        close_killed_runs(context.instance, folder)
        store = Project.open(folder).store
        changed = [stage for stage in TRAINING if shards_changed(store, stage.group)]
        if not changed:
            return dg.SkipReason("The shards have not changed since the last reports.")
        if not all(map(is_experiment, unfinished_runs(context.instance, changed))):
            return dg.SkipReason("Training is under way.")
        return dg.RunRequest(asset_selection=[dg.AssetKey(stage.name) for stage in changed])

    return schedule
