"""The command that runs the COBE paper's experiments."""

import contextlib
import json
import sys
from typing import Annotated

import typer

from showtell.pipelines.commands.arguments import HERE, AsJson, ProjectFolder
from showtell.pipelines.commands.running import Overrides
from showtell.pipelines.printing import as_columns, visible

app = typer.Typer()

NAMES = "baselines, held_out, classifiers, nouns, language_models, negatives or choices. By default, all."


@app.command()
def cobe_experiments(
    experiments: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help=NAMES)] = None,
    project: ProjectFolder = HERE,
    seeds: Annotated[
        list[int] | None, typer.Option("--seed", metavar="N", help="A training seed. By default, 0.")
    ] = None,
    classifiers: Annotated[
        list[str] | None, typer.Option("--classifier", metavar="MODEL", help="Of pictures or of video.")
    ] = None,
    language_models: Annotated[
        list[str] | None, typer.Option("--language-model", metavar="MODEL", help="Beside the project's.")
    ] = None,
    negatives: Annotated[list[int] | None, typer.Option(metavar="N", help="A number to try.")] = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Run the COBE paper's experiments, and print them beside its figures. Options can be repeated."""
    from showtell.assets.graph import open_experiment
    from showtell.assets.settings.file import parse_assignment
    from showtell.pipelines.cobe_experiments import job
    from showtell.pipelines.run import run_job

    def located(models: list[str] | None) -> list[str]:
        """A local model counts from the current folder, as in any setting."""
        return [parse_assignment(f"cobe.language_model={name}")[1] for name in models or []]

    given = {"experiments": experiments, "seeds": seeds, "negatives": negatives}
    given |= {"classifiers": located(classifiers), "language_models": located(language_models)}
    choice = {name: values for name, values in given.items() if values}
    job.read_choice(choice)  # so that a slip leaves no failed run in the history
    opened = open_experiment(project, dict(map(parse_assignment, overrides or [])))
    opened.check_paths()
    with contextlib.redirect_stdout(sys.stderr):
        run = run_job(opened, job.cobe_experiments.name, {}, input_values={"choice": choice})
    written = run.output_for_node(job.TABLES_OP)
    if as_json:
        print(json.dumps(written))
        return
    for title, rows in written["tables"].items():
        print(f"{title}\n{as_columns([list(rows[0]), *(list(row.values()) for row in rows)])}\n")
    print(f"Tables: {visible(written['path'])}")
