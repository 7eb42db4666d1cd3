"""The commands that read a project."""

import enum
import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from showtell.assets.errors import ShowtellError
from showtell.pipelines.commands.arguments import (
    HERE,
    AsJson,
    At,
    Model,
    ProjectFolder,
    open_for,
    open_project,
    read_report,
    tell,
)
from showtell.pipelines.lineage_text import difference_text, history_text, lineage_text
from showtell.pipelines.printing import as_columns, failure_lines, report_text, visible

if TYPE_CHECKING:
    from showtell.assets.project import Project
    from showtell.assets.store.state import State

app = typer.Typer()

Export = enum.StrEnum("Export", ["frames", "coco"])


def asset_named(name: str) -> str:
    """A model's name stands for its report."""
    from showtell.assets.graph import stage_named

    return stage_named(f"{name}_report" if name in list(Model) else name).name


def open_state(folder: Path, asset: str, at: str | None) -> tuple[Project, State]:
    from showtell.assets.lineage.versions import state_at

    asset = asset_named(asset)
    project = open_project(folder) if at else open_for(folder, asset)
    return project, state_at(project.store, asset, at)


@app.command()
def status(project: ProjectFolder = HERE, as_json: AsJson = False) -> None:
    """Say what is current, stale or set aside, and why."""
    from showtell.assets.tables import all_failures
    from showtell.pipelines.status import standings

    opened = open_project(project)
    found, failures = standings(opened, look_for_damage=True), all_failures(opened.store)
    if as_json:
        assets = {name: {"state": standing.state, "why": standing.why} for name, standing in found.items()}
        print(json.dumps({"assets": assets, "failures": failures}))
    else:
        print(
            as_columns([[name, s.state, s.why] for name, s in found.items()]),
            *failure_lines(failures),
            sep="\n",
        )


@app.command()
def path(
    asset: str,
    project: ProjectFolder = HERE,
    at: At = None,
    best: Annotated[
        bool, typer.Option("--promoted", help="Of a checkpoint: the best on val so far.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Print the folder that holds an asset's shards, checkpoint, report or summary."""
    from showtell.assets.store.promoted import promoted

    opened, state = open_state(project, asset, at)
    if best:
        if not (holder := promoted(opened.store, asset.removesuffix("_checkpoint"))):
            raise ShowtellError(f"There is no promoted {asset}. Only a trained checkpoint can be promoted.")
        state = holder
    record = state.record
    if record.off or (asset.endswith("_checkpoint") and record.notes):
        raise ShowtellError(f"{asset} holds nothing. {record.off or record.notes[0]}")
    location = (opened.store.root / record.location).address
    print(json.dumps(location) if as_json else location)


@app.command()
def table(name: str, project: ProjectFolder = HERE, as_json: AsJson = False) -> None:
    """Print the rows of videos, narration, frames, c3d_features, narration_matches, detections,
    pseudo_boxes or failures, as JSON lines."""
    from showtell.assets import tables

    for row in tables.table(open_for(project, name).store, name):
        print(json.dumps(row) if as_json else visible(json.dumps(row, ensure_ascii=False)))


@app.command()
def report(model: Model, project: ProjectFolder = HERE, at: At = None, as_json: AsJson = False) -> None:
    """Print a model's latest scores, in percent."""
    found = read_report(*open_state(project, model, at))
    print(json.dumps(found) if as_json else report_text(model, found))


@app.command()
def history(asset: str, project: ProjectFolder = HERE, as_json: AsJson = False) -> None:
    """List an asset's results, past and present, and its experiments. For a report, the scores."""
    from showtell.assets.lineage.versions import history_of

    asset = asset_named(asset)
    rows = history_of(open_project(project).store, asset)
    print(json.dumps(rows) if as_json else history_text(rows))


@app.command()
def lineage(
    asset: str,
    project: ProjectFolder = HERE,
    at: At = None,
    diff: Annotated[bool, typer.Option("--diff", help="Only what changed since the result before.")] = False,
    as_json: AsJson = False,
) -> None:
    """Trace a score, or any asset, back to its videos, weights, settings and code."""
    from showtell.assets.lineage.changes import difference_of
    from showtell.assets.lineage.trace import lineage_of
    from showtell.assets.lineage.versions import describe_result

    opened, state = open_state(project, asset, at)
    if state.record.off:
        raise ShowtellError(f"{asset} is off. {state.record.off}")
    found = describe_result(opened.store, state)
    found |= difference_of(opened.store, state) if diff else lineage_of(opened.store, state)
    print(json.dumps(found) if as_json else (difference_text if diff else lineage_text)(found))


@app.command()
def export(
    what: Export, folder: Annotated[Path, typer.Argument(metavar="DIR")], project: ProjectFolder = HERE
) -> None:
    """Write the frames as JPEG files, or the pseudo-boxes and their frames as a COCO data set."""
    from showtell.pipelines.export import export_coco, export_frames

    if what == "frames":
        tell(export_frames(open_for(project, "frames").store, folder))
    else:
        tell(export_coco(open_for(project, "pseudo_boxes").store, folder))
