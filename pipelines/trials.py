"""What the jobs that run a set of experiments have in common."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import dagster as dg

from showtell.assets.dagster_asset import ProjectResource, describe, update_in
from showtell.assets.graph import open_experiment, stage_named, with_upstreams
from showtell.assets.lineage.versions import name_of
from showtell.assets.report_summary import REPORT
from showtell.assets.settings.file import flatten
from showtell.assets.store.folder import Row


def update_shards_of(context: dg.OpExecutionContext, project: ProjectResource, model: str) -> int:
    """Gives the number of the shards' state, which every trial reads, whatever arrives meanwhile."""
    with project.at_work(context.run.run_id, "training") as opened:
        for stage in with_upstreams([f"{model}_shards"]):
            state, _ = update_in(context, project, opened, stage)
            context.log_event(dg.AssetMaterialization(stage.name, metadata=describe(opened.store, state)))
        return state.record.number


def run_trial(
    context: dg.OpExecutionContext,
    project: ProjectResource,
    model: str,
    shards: int,
    overrides: Mapping[str, Any],
) -> dict[str, Any]:
    """Trains and scores one experiment. Gives its report, with the `name` that `--at` takes."""
    with project.at_work(context.run.run_id, "training"):
        trial = open_experiment(Path(project.folder), flatten(project.experiment) | dict(overrides))
        snapshot = trial.store.state(f"{model}_shards", shards)
        for stage in (stage_named(f"{model}_checkpoint"), stage_named(f"{model}_report")):
            state, _ = update_in(context, project, trial, stage, [snapshot] if snapshot else [])
        report = trial.store.result_of(state).read_json(REPORT)
    if not report["test"]:
        raise dg.Failure(report["message"], allow_retries=False)
    context.log_event(dg.AssetObservation(stage.name, metadata=describe(trial.store, state)))
    return report | {"name": name_of(state)}


def as_markdown(rows: list[Row]) -> str:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(list(map(str, row.values())) for row in rows)]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)
