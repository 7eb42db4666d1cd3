"""The command line. Each command imports what it needs, so that the others start quickly."""

import contextlib
import enum
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from showtell.assets.errors import ShowtellError
from showtell.pipelines.environment import prepare_environment
from showtell.pipelines.printing import as_columns, failure_lines, plan_text, report_text, visible

if TYPE_CHECKING:
    from showtell.assets.project import Project
    from showtell.assets.stage import Stage

app = typer.Typer(
    help="From a folder of narrated videos to training data, two trained models and their scores.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

ProjectFolder = Annotated[
    Path, typer.Option("--project", envvar="SHOWTELL_PROJECT", metavar="DIR", help="The project's folder.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON alone on standard output.")]
Model = enum.StrEnum("Model", ["grounding", "cobe"])
Export = enum.StrEnum("Export", ["frames", "coco"])
HERE = Path()


def open_project(folder: Path) -> "Project":
    from showtell.assets.project import Project

    return Project.open(folder)


def tell(text: str) -> None:
    print(visible(text), file=sys.stderr)


def open_for(folder: Path, asset: str) -> "Project":
    """Opens the project to read an asset, and warns if a run would change it."""
    from showtell.pipelines.status import standings

    project = open_project(folder)
    standing = standings(project).get(asset)
    if standing and standing.state == "stale":
        tell(f"Warning: {asset} is out of date. `showtell status` says why, and `showtell run` updates it.")
    return project


def read_report(project: "Project", model: str) -> dict[str, Any]:
    from showtell.assets.reports import REPORT

    return project.store.result_of(project.store.require(f"{model}_report")).read_json(REPORT)


def execute(project: "Project", stages: Sequence["Stage"], as_json: bool, **options: Any) -> None:
    from showtell.assets.tables import all_failures
    from showtell.pipelines.run import run_stages

    with contextlib.redirect_stdout(sys.stderr):  # some libraries print
        counts = run_stages(project, stages, **options)
    for line in failure_lines(all_failures(project.store)):
        tell(line)
    reports = [
        model
        for model in Model
        if f"{model}_report" in counts and not project.store.require(f"{model}_report").record.off
    ]
    messages = " ".join(read_report(project, model).get("message", "") for model in reports)
    for note in (note for name in counts for note in project.store.require(name).record.notes):
        if as_json or note not in messages:
            tell(note)
    if as_json:
        print(json.dumps(counts))
    for model in [] if as_json else reports:
        print(f"\n{report_text(model, read_report(project, model))}")


@app.command()
def demo(
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="By default, ./demo.")] = None,
    project: Annotated[Path | None, typer.Option(metavar="DIR", help="The same as DIR.")] = None,
    seed: Annotated[int, typer.Option(help="Draws other videos.")] = 0,
    shuffle_narration: Annotated[
        bool, typer.Option("--shuffle-narration", help="A control: each video gets another's narration.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Generate the demo project, run it and print the scores."""
    from showtell.assets.graph import STAGES
    from showtell.pipelines.demo.project import create_demo

    folder = folder or project or Path("demo")
    create_demo(folder, seed, shuffle_narration)
    opened = open_project(folder)
    if opened.settings.epic.engine != "detectron2":
        tell("The demo's EPIC detector is a torchvision Faster R-CNN, since detectron2 was not installed.")
    execute(opened, STAGES, as_json)
    tell(f"\nSee it in Dagster: showtell dev --project {folder}")


@app.command()
def run(
    videos: Annotated[Path | None, typer.Argument(help="The folder of videos. It is remembered.")] = None,
    project: ProjectFolder = HERE,
    select: Annotated[
        list[str] | None, typer.Option(metavar="ASSET", help="Only this and what it needs.")
    ] = None,
    preset: Annotated[str | None, typer.Option(metavar="NAME", help="default or paper.")] = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Is saved.")
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Add only the first N videos.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would be done, and change nothing.")
    ] = False,
    retry_failed: Annotated[bool, typer.Option("--retry-failed", help="Try videos set aside again.")] = False,
    as_json: AsJson = False,
) -> None:
    """Create the project if need be, and bring its assets up to date."""
    from showtell.assets.graph import with_upstreams
    from showtell.assets.project import Project, require_project
    from showtell.assets.settings.file import parse_assignment, read_settings, save_settings, within_project
    from showtell.assets.videos.files import list_folder

    stages, changes = with_upstreams(select or []), dict(map(parse_assignment, assignments or []))
    changes |= {"preset": preset} if preset else {}
    changes |= {"videos.folder": str(videos.resolve())} if videos else {}
    changes = within_project(project.resolve(), changes)
    if not changes.keys() & {"videos.folder", "grounding.feature_files"}:
        require_project(project)
    opened = Project(project.resolve(), read_settings(project, changes))
    opened.check_paths()
    if dry_run:
        from showtell.pipelines.estimates import estimate

        plan = estimate(opened, stages, limit)
        print(json.dumps(plan) if as_json else plan_text(plan))
        return
    if changes:
        if opened.settings.videos.folder:
            list_folder(opened)  # a folder without videos, or a store that cannot be opened, is not saved
        save_settings(project, changes)
    execute(opened, stages, as_json, limit=limit, retry_failed=retry_failed)


@app.command()
def dev(project: ProjectFolder = HERE, host: str = "127.0.0.1", port: int = 3000) -> None:
    """Open the project in Dagster's UI, with the history of its runs."""
    from showtell.pipelines.history import start_ui

    start_ui(open_project(project), host, port)


@app.command()
def status(project: ProjectFolder = HERE, as_json: AsJson = False) -> None:
    """Say what is current, stale or set aside, and why."""
    from showtell.assets.tables import all_failures
    from showtell.pipelines.status import standings

    opened = open_project(project)
    found, failures = standings(opened), all_failures(opened.store)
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
def path(asset: str, project: ProjectFolder = HERE, as_json: AsJson = False) -> None:
    """Print the folder that holds an asset's shards, checkpoint, report or summary."""
    from showtell.assets.graph import stage_named

    store = open_for(project, asset).store
    record = store.require(stage_named(asset).name).record
    folder = store.root / record.location
    if record.off or (asset.endswith("_checkpoint") and record.notes):
        raise ShowtellError(f"{asset} holds nothing. {record.off or record.notes[0]}")
    location = folder.fs.unstrip_protocol(folder.path).removeprefix("file://")
    print(json.dumps(location) if as_json else location)


@app.command()
def table(name: str, project: ProjectFolder = HERE, as_json: AsJson = False) -> None:
    """Print the rows of videos, narration, frames, c3d_features, narration_matches, detections,
    pseudo_boxes or failures, as JSON lines."""
    from showtell.assets import tables

    for row in tables.table(open_for(project, name).store, name):
        print(json.dumps(row) if as_json else visible(json.dumps(row, ensure_ascii=False)))


@app.command()
def report(model: Model, project: ProjectFolder = HERE, as_json: AsJson = False) -> None:
    """Print a model's latest scores, in percent."""
    found = read_report(open_for(project, f"{model}_report"), model)
    print(json.dumps(found) if as_json else report_text(model, found))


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


def main() -> None:
    prepare_environment()
    try:
        app()
    except (ShowtellError, OSError) as error:
        tell(f"Error: {error}")
        sys.exit(1)
