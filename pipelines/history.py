"""A project's Dagster history, which `showtell run` and `showtell dev` share."""

import os
import sys
from pathlib import Path
from typing import NoReturn

from showtell.assets.project import Project

INSTANCE_SETTINGS = "telemetry:\n  enabled: false\nnux:\n  enabled: false\n"


def dagster_home(project: Project) -> Path:
    home = project.folder / ".dagster"
    home.mkdir(exist_ok=True)
    if not (home / "dagster.yaml").exists():
        (home / "dagster.yaml").write_text(INSTANCE_SETTINGS)
    return home


def start_ui(project: Project, host: str, port: int) -> NoReturn:
    home = dagster_home(project)
    variables = os.environ | {"DAGSTER_HOME": str(home), "SHOWTELL_PROJECT": str(project.folder)}
    # Dagster imports from its working folder first, so that is not one where users keep files.
    arguments = ["-m", "showtell.pipelines.definitions", "-d", str(home), "--host", host, "--port", str(port)]
    os.chdir(home)
    os.execve(sys.executable, [sys.executable, "-m", "dagster", "dev", *arguments], variables)
