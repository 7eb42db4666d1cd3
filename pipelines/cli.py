"""The command line."""

import sys

import typer

from showtell.assets.errors import ShowtellError
from showtell.pipelines.commands import experiments, find, objects, reading, running, score, serve
from showtell.pipelines.commands.arguments import tell
from showtell.pipelines.environment import prepare_environment
from showtell.pipelines.launcher import first_rank_only

app = typer.Typer(
    help="From a folder of narrated videos to training data, two trained models and their scores.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(running.app)
app.add_typer(experiments.app)
app.add_typer(reading.app)
app.add_typer(find.app)
app.add_typer(objects.app)
app.add_typer(serve.app)
app.add_typer(score.app, name="score")


def main() -> None:
    prepare_environment()
    try:
        with first_rank_only():
            app()
    except (ShowtellError, OSError) as error:
        tell(f"Error: {error}")
        sys.exit(1)
