"""The commands that change a project."""

import contextlib
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from showtell.assets.errors import ShowtellError
from showtell.pipelines.commands.arguments import (
    HERE,
    AsJson,
    Model,
    ProjectFolder,
    open_project,
    read_report,
    tell,
)
from showtell.pipelines.printing import (
    as_columns,
    failure_lines,
    garbage_text,
    plan_text,
    report_text,
    visible,
)

if TYPE_CHECKING:
    from showtell.assets.project import Project
    from showtell.assets.stage import Stage

app = typer.Typer()

Overrides = Annotated[
    list[str] | None,
    typer.Option("--experiment", metavar="KEY=VALUE", help="A training setting for this run alone."),
]


def execute(project: Project, stages: Sequence[Stage], as_json: bool, **options: Any) -> None:
    from showtell.assets.tables import all_failures
    from showtell.pipelines.run import run_stages

    with contextlib.redirect_stdout(sys.stderr):  # some libraries print
        counts = run_stages(project, stages, **options)
    for line in failure_lines(all_failures(project.store)):
        tell(line)
    states = {name: project.require(name) for name in counts}
    made = {
        model: state for model in Model if (state := states.get(f"{model}_report")) and not state.record.off
    }
    reports = {model: read_report(project, state) for model, state in made.items()}
    messages = " ".join(report.get("message", "") for report in reports.values())
    for note in (note for state in states.values() for note in state.record.notes):
        if as_json or note not in messages:
            tell(note)
    if as_json:
        print(json.dumps(counts))
    for model, report in [] if as_json else reports.items():
        print(f"\n{report_text(model, report)}")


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
    videos: Annotated[
        str | None, typer.Argument(help="The folder of videos, or its fsspec address. It is remembered.")
    ] = None,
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
    verify: Annotated[
        bool, typer.Option("--verify", help="Read every video and result, to find damage.")
    ] = False,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Create the project if need be, and bring its assets up to date."""
    from showtell.assets.graph import open_experiment, with_upstreams
    from showtell.assets.project import Project, require_project
    from showtell.assets.settings.file import (
        PAPER_ONLY,
        parse_assignment,
        read_settings,
        save_settings,
        within_project,
    )
    from showtell.assets.videos.files import list_folder

    stages, changes = with_upstreams(select or []), dict(map(parse_assignment, assignments or []))
    changes |= {"preset": preset} if preset else {}
    if videos:
        changes["videos.folder"] = videos if "://" in videos else str(Path(videos).resolve())
    changes = within_project(project.resolve(), changes)
    if not changes.keys() & {"videos.folder", "grounding.feature_files"}:
        require_project(project)
    opened = Project(project.resolve(), read_settings(project, changes))
    opened.check_paths()
    if dry_run and overrides:
        raise ShowtellError("--dry-run cannot estimate an experiment. Use it with --set instead.")
    if dry_run:
        from showtell.pipelines.estimates import estimate

        plan = estimate(opened, stages, limit)
        print(json.dumps(plan) if as_json else plan_text(plan))
        return
    if opened.settings.grounding.model != "pyramid" and any(key.startswith(PAPER_ONLY) for key in changes):
        tell(
            f"grounding.model is {opened.settings.grounding.model}. The pyramid does not read these settings."
        )
    if changes:
        if opened.settings.videos.folder:
            list_folder(opened)  # a folder without videos, or a store that cannot be opened, is not saved
        save_settings(project, changes)
    if overrides:
        opened = open_experiment(project, dict(map(parse_assignment, overrides)))
        opened.check_paths()
        stages = with_upstreams(select or [f"{model}_report" for model in opened.experiment.models])
    execute(opened, stages, as_json, limit=limit, retry_failed=retry_failed, verify=verify)


@app.command()
def dev(project: ProjectFolder = HERE, host: str = "127.0.0.1", port: int = 3000) -> None:
    """Open the project in Dagster's UI, with the history of its runs."""
    from showtell.pipelines.history import start_ui

    start_ui(open_project(project), host, port)


@app.command()
def ablation(project: ProjectFolder = HERE, overrides: Overrides = None, as_json: AsJson = False) -> None:
    """Train the grounding paper's six variants as experiments, and print them beside its figures."""
    from showtell.assets.graph import open_experiment
    from showtell.assets.settings.file import parse_assignment
    from showtell.pipelines.ablation import TABLE_OP, grounding_ablation
    from showtell.pipelines.run import run_job

    opened = open_experiment(project, dict(map(parse_assignment, overrides or [])))
    opened.check_paths()
    with contextlib.redirect_stdout(sys.stderr):
        table = run_job(opened, grounding_ablation.name, {}).output_for_node(TABLE_OP)
    rows = [list(table["rows"][0]), *(list(row.values()) for row in table["rows"])]
    print(json.dumps(table) if as_json else f"{as_columns(rows)}\nTable: {visible(table['path'])}")


@app.command()
def gc(
    project: ProjectFolder = HERE,
    keep: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Keep only each model's last N reports.")
    ] = None,
    drop_experiments: Annotated[bool, typer.Option("--drop-experiments", help="Keep no experiment.")] = False,
    delete: Annotated[bool, typer.Option("--delete", help="Without this, nothing is deleted.")] = False,
    as_json: AsJson = False,
) -> None:
    """Say what no current asset and no kept report depends on, and with --delete free it."""
    from showtell.assets.garbage import collect, find_garbage

    opened = open_project(project)
    garbage = (
        collect(opened, keep, not drop_experiments)
        if delete
        else find_garbage(opened.store, keep, not drop_experiments)
    )
    assets = {
        name: {"files": len(files), "bytes": sum(files.values())} for name, files in garbage.files.items()
    }
    size = sum(row["bytes"] for row in assets.values())
    freed = {"deleted": delete, "bytes": size, "assets": assets, "reports": garbage.reports}
    print(json.dumps(freed) if as_json else garbage_text(freed))
