"""What `dagster dev` loads: the project in SHOWTELL_PROJECT, or else the demo in ./demo."""

import os
from pathlib import Path

import dagster as dg

from showtell.assets.dagster_asset import ProjectResource, as_asset, as_checks
from showtell.assets.graph import STAGES
from showtell.assets.project import Project
from showtell.assets.settings.file import FILE_NAME, read_settings
from showtell.pipelines.ablation import grounding_ablation
from showtell.pipelines.automation.arrivals import arrivals_sensor
from showtell.pipelines.automation.nightly import nightly_schedule
from showtell.pipelines.cobe_experiments.job import cobe_experiments
from showtell.pipelines.demo.project import create_demo
from showtell.pipelines.environment import prepare_environment
from showtell.pipelines.jobs import ingest, retrain, update_everything


class DemoResource(ProjectResource):
    """Generates the demo when the first asset needs it, so that the UI opens at once."""

    def open(self) -> Project:
        if not (Path(self.folder) / FILE_NAME).exists():
            create_demo(Path(self.folder))
        return super().open()


def build_definitions(project: ProjectResource) -> dg.Definitions:
    return dg.Definitions(
        assets=[as_asset(stage) for stage in STAGES],
        asset_checks=[as_checks(stage) for stage in STAGES if stage.checks],
        jobs=[update_everything, ingest, retrain, grounding_ablation, cobe_experiments],
        resources={"project": project},
    )


def build_automation(folder: Path) -> dg.Definitions:
    settings = read_settings(folder, {}).automation
    return dg.Definitions(
        sensors=[arrivals_sensor(folder, settings)], schedules=[nightly_schedule(folder, settings)]
    )


def project_definitions(
    folder: str | Path, resource: type[ProjectResource] = ProjectResource
) -> dg.Definitions:
    """One project's assets, checks, jobs, sensor and schedule, to merge with your own definitions."""
    prepare_environment()
    folder = Path(folder).expanduser().resolve()
    return dg.Definitions.merge(build_definitions(resource.at(folder)), build_automation(folder))


@dg.definitions
def defs() -> dg.Definitions:
    folder = os.environ.get("SHOWTELL_PROJECT")
    ours = project_definitions(folder) if folder else project_definitions("demo", DemoResource)
    return dg.Definitions.merge(ours, dg.Definitions(executor=dg.in_process_executor))  # for "Materialize"
