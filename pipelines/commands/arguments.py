"""What several commands take, and how they open it."""

import enum
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from showtell.assets.errors import ShowtellError
from showtell.pipelines.printing import visible

if TYPE_CHECKING:
    from showtell.assets.project import Project
    from showtell.assets.store.state import State

ProjectFolder = Annotated[
    Path, typer.Option("--project", envvar="SHOWTELL_PROJECT", metavar="DIR", help="The project's folder.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON alone on standard output.")]
Model = enum.StrEnum("Model", ["grounding", "cobe"])
At = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="An earlier result or an experiment, as `showtell history` names it."),
]
HERE = Path()


def open_project(folder: Path) -> Project:
    from showtell.assets.project import Project

    return Project.open(folder)


def tell(text: str) -> None:
    print(visible(text), file=sys.stderr)


def open_for(folder: Path, asset: str) -> Project:
    """Opens the project to read an asset, and warns if a run would change it."""
    from showtell.pipelines.status import standings

    project = open_project(folder)
    standing = standings(project).get(asset)
    if standing and standing.state == "stale":
        tell(f"Warning: {asset} is out of date. `showtell status` says why, and `showtell run` updates it.")
    return project


def read_report(project: Project, state: State) -> dict[str, Any]:
    from showtell.assets.report_summary import PAGE, REPORT

    if state.record.off:
        raise ShowtellError(f"{state.record.asset} is off. {state.record.off}")
    result = project.store.result_of(state)
    return result.read_json(REPORT) | ({"page": f"{result.address}/{PAGE}"} if result.has(PAGE) else {})
