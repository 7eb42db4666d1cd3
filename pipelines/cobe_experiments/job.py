"""The job that runs the chosen experiments on the same shards, and writes their tables."""

from collections.abc import Iterator
from typing import Any

import dagster as dg
from pydantic import ValidationError

from showtell.assets.cobe.dataset import CobeData
from showtell.assets.cobe.held_out import pick_held_out
from showtell.assets.dagster_asset import ProjectResource, as_metadata
from showtell.assets.errors import Damaged, ShowtellError
from showtell.assets.graph import stage_named
from showtell.assets.project import Project
from showtell.assets.settings.file import DEFAULTS, dotted
from showtell.assets.shards.reader import Shards
from showtell.assets.store.keys import digest
from showtell.models.cobe.metrics import count_tuples
from showtell.pipelines.cobe_experiments.plan import TITLES, Arm, Choice, arms_of
from showtell.pipelines.cobe_experiments.tables import (
    CURVE,
    CURVE_TITLE,
    curve_rows,
    page_of,
    plot_curves,
    table_of,
)
from showtell.pipelines.trials import run_trial, update_shards_of

TABLES_OP = "write_cobe_tables"
HISTORY, CURVE_POINTS = "history.json", 5
# An arm has these at their defaults unless it says otherwise, whatever the project's are.
OF_ARMS = ("model", "classifier", "embed_with", "held_out", "shots", "labelled")


def read_choice(given: dict[str, Any]) -> Choice:
    try:
        choice = Choice.model_validate(given)
    except ValidationError as error:
        fault = error.errors()[0]
        raise ShowtellError(f"Bad choice of {next(iter(fault['loc']), 'runs')}: {fault['msg']}.") from error
    if unknown := set(choice.experiments) - TITLES.keys():
        raise ShowtellError(f"There is no experiment {min(unknown)}. There are: {', '.join(TITLES)}.")
    return choice.model_copy(update={"seeds": tuple(dict.fromkeys(choice.seeds))})


def tuples_to_hold_out(project: Project, shards: int) -> list[tuple[str, str]]:
    """Of those that are common in training and have a true box in test. Only their names count."""
    if not (state := project.store.state("cobe_shards", shards)):
        raise Damaged("The record of cobe_shards is damaged. The next run rebuilds it.")
    data, least = CobeData(Shards.of(project.store, state)), project.settings.cobe.min_tuple_boxes
    common = [pair for pair, count in count_tuples(data.frames("train")).items() if count >= least]
    if picked := pick_held_out(count_tuples(data.frames("test")).keys() & set(common)):
        return picked
    raise ShowtellError("No tuple can be held out: none leaves its noun and its context seen in others.")


def overrides_of(project: Project, arm: Arm, seed: int) -> dict[str, Any]:
    """Without what the project has anyway, so that arms which train alike are one experiment."""
    own, wanted = dotted(project.settings), {f"cobe.{key}": DEFAULTS[f"cobe.{key}"] for key in OF_ARMS}
    wanted |= {f"cobe.{key}": value for key, value in arm.settings.items()}
    wanted["cobe.training.validations"] = max(CURVE_POINTS, project.settings.cobe.training.validations)
    return {key: value for key, value in wanted.items() if value != own[key]} | {"cobe.training.seed": seed}


def trial_name(overrides: dict[str, Any]) -> str:
    return f"{overrides.get('cobe.model', 'cobe')}_{digest(overrides)[:7]}"


@dg.op
def plan_cobe_experiments(
    context: dg.OpExecutionContext, project: ProjectResource, choice: Any = None
) -> dict[str, Any]:
    with project.at_work(context.run.run_id, "training") as opened:
        chosen, own = read_choice(choice or {}), opened.settings.cobe
        if off := stage_named("cobe_shards").off_in(opened.settings):
            raise ShowtellError(f"cobe_shards is off. {off}")
        shards = update_shards_of(context, project, "cobe")
        is_needed = "held_out" in chosen.experiments and not own.held_out
        held_out = tuples_to_hold_out(opened, shards) if is_needed else own.held_out
    arms = {
        experiment: [
            (arm, [overrides_of(opened, arm, seed) for seed in chosen.seeds])
            for arm in some
            if opened.settings.epic.boxes or "labelled" not in arm.settings
        ]
        for experiment, some in arms_of(chosen, own, held_out).items()
    }
    return {"shards": shards, "seeds": chosen.seeds, "held_out": held_out, "arms": arms}


@dg.op(out=dg.DynamicOut())
def list_cobe_trials(plan: dict[str, Any]) -> Iterator[dg.DynamicOutput[dict[str, Any]]]:
    trials = {trial_name(one): one for arms in plan["arms"].values() for _, runs in arms for one in runs}
    for name, overrides in trials.items():
        yield dg.DynamicOutput({"shards": plan["shards"], "overrides": overrides}, name)


@dg.op
def run_cobe_trial(
    context: dg.OpExecutionContext, project: ProjectResource, trial: dict[str, Any]
) -> dict[str, Any]:
    report = run_trial(context, project, "cobe", trial["shards"], trial["overrides"])
    with project.at_work(context.run.run_id, "training") as opened:
        checkpoint = opened.store.root / report.pop("lineage")["checkpoint"]["path"]
    curve = checkpoint.read_json(HISTORY)["validation"] if checkpoint.has(HISTORY) else {}
    return report | {"trial": trial_name(trial["overrides"]), "curve": curve}


@dg.op(name=TABLES_OP)
def write_tables(
    context: dg.OpExecutionContext,
    project: ProjectResource,
    plan: dict[str, Any],
    reports: list[dict[str, Any]],
) -> dict[str, Any]:
    by_trial = {report["trial"]: report for report in reports}
    results = {
        experiment: [(arm, [by_trial[trial_name(one)] for one in runs]) for arm, runs in arms]
        for experiment, arms in plan["arms"].items()
    }
    tables = {TITLES[experiment]: table_of(experiment, some) for experiment, some in results.items()}
    with project.at_work(context.run.run_id, "training") as opened:
        store = opened.store
    curves = {arm.title: [one["curve"] for one in runs] for arm, runs in results.get("baselines", [])}
    tables |= {CURVE_TITLE: rows} if (rows := curve_rows(curves)) else {}
    written = {"seeds": plan["seeds"], "held_out": plan["held_out"], "tables": tables}
    folder = store.root / f"ablations/{digest(written)}"
    folder.write_json("tables.json", written)
    folder.write("tables.md", page_of(**written).encode())
    shown = {title: as_metadata(store, table) for title, table in tables.items()}
    if rows:
        folder.write(CURVE, plot_curves(curves))
        shown["curve"] = as_metadata(store, {"picture": f"{store.locate(folder)}/{CURVE}"})
    shown["path"] = dg.MetadataValue.path(folder.address)
    context.log_event(dg.AssetMaterialization("cobe_experiments", metadata=shown))
    return written | {"path": f"{folder.address}/tables.md"}


@dg.job(
    description="Runs the COBE paper's experiments, each with its own report, and writes their tables.",
    executor_def=dg.in_process_executor,
)
def cobe_experiments(choice: Any = None) -> None:
    """`choice` holds the fields of Choice. It is an input and not config, so that the command can pass it."""
    plan = plan_cobe_experiments(choice)
    write_tables(plan, list_cobe_trials(plan).map(run_cobe_trial).collect())
