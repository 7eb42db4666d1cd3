"""A project's Dagster history, which `showtell run` and `showtell dev` share."""

import os
import signal
import sqlite3
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from showtell.assets.errors import ShowtellError
from showtell.assets.project import Project
from showtell.assets.store.addresses import without_secrets

if TYPE_CHECKING:
    import dagster as dg

INSTANCE_SETTINGS = "telemetry:\n  enabled: false\nnux:\n  enabled: false\n"


def dagster_home(project: Project) -> Path:
    home = project.folder / ".dagster"
    home.mkdir(exist_ok=True)
    if not (home / "dagster.yaml").exists():
        (home / "dagster.yaml").write_text(INSTANCE_SETTINGS)
    return home


def open_instance(project: Project, overrides: dict[str, Any]) -> dg.DagsterInstance:
    """On the storage that the project's dagster.yaml names."""
    import dagster as dg
    from sqlalchemy.exc import DatabaseError

    home = dagster_home(project)
    try:
        with project.lock("history"):  # the first to open the history creates its tables
            return dg.DagsterInstance.local_temp(str(home), overrides)
    except (
        DatabaseError,
        sqlite3.DatabaseError,
        OSError,
    ):  # of the default storage, which the caller explains
        raise
    except Exception as error:  # a missing driver or variable, or a server that does not answer
        cause = without_secrets(str(getattr(error.__cause__, "orig", error)))
        raise ShowtellError(f"Cannot open the history as {home}/dagster.yaml sets it up: {cause}") from None


def start_ui(project: Project, host: str, port: int) -> NoReturn:
    home = dagster_home(project)
    variables = os.environ | {"DAGSTER_HOME": str(home), "SHOWTELL_PROJECT": str(project.folder)}
    # Dagster imports from its working folder first, so that is not one where users keep files.
    arguments = ["-m", "showtell.pipelines.definitions", "-d", str(home), "--host", host, "--port", str(port)]
    os.chdir(home)
    # Dagster turns SIGTERM into SIGINT, which a script's background jobs are born ignoring.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.execve(sys.executable, [sys.executable, "-m", "dagster", "dev", *arguments], variables)
