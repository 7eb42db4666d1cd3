"""What `dagster dev` loads: the project in SHOWTELL_PROJECT, or else the demo in ./demo."""

import os
from pathlib import Path

import dagster as dg

from showtell.assets.dagster_asset import ProjectResource, as_asset
from showtell.assets.graph import STAGES
from showtell.assets.project import Project
from showtell.assets.settings.file import FILE_NAME
from showtell.pipelines.demo.project import create_demo
from showtell.pipelines.environment import prepare_environment

JOB = "update_everything"


class DemoResource(ProjectResource):
    """Generates the demo when the first asset needs it, so that the UI opens at once."""

    def open(self) -> Project:
        if not (Path(self.folder) / FILE_NAME).exists():
            create_demo(Path(self.folder))
        return super().open()


def build_definitions(project: ProjectResource) -> dg.Definitions:
    return dg.Definitions(
        assets=[as_asset(stage) for stage in STAGES],
        jobs=[dg.define_asset_job(JOB, description="Brings every asset up to date, doing only what is new.")],
        resources={"project": project},
        # One process: a process for each step would import torch and load the models again each time.
        executor=dg.in_process_executor,
    )


@dg.definitions
def defs() -> dg.Definitions:
    prepare_environment()
    if folder := os.environ.get("SHOWTELL_PROJECT"):
        return build_definitions(ProjectResource(folder=str(Path(folder).resolve())))
    return build_definitions(DemoResource(folder=str(Path("demo").resolve())))
