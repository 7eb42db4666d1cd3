"""Turns a stage into a Dagster asset."""

import base64
import dataclasses
from pathlib import Path
from typing import Any

import dagster as dg

from showtell.assets.errors import ShowtellError
from showtell.assets.progress import console
from showtell.assets.project import Project
from showtell.assets.stage import Stage
from showtell.assets.step import RunOptions
from showtell.assets.store.state import State
from showtell.assets.store.store import Store
from showtell.assets.tables import failures_of
from showtell.assets.update import update

FAILURES_SHOWN = 100


class ProjectResource(dg.ConfigurableResource):
    folder: str
    limit: int | None = None
    retry_failed: bool = False

    def open(self) -> Project:
        return Project.open(Path(self.folder))


def as_metadata(store: Store, value: Any) -> Any:
    """Users' text goes into text and table values alone, which the UI never reads as markdown."""
    if isinstance(value, list):
        return dg.MetadataValue.table([dg.TableRecord(row) for row in value]) if value else "none"
    if isinstance(value, dict):
        kind = "png" if value["picture"].endswith(".png") else "jpeg"
        encoded = base64.b64encode(store.root.read(value["picture"])).decode()
        return dg.MetadataValue.md(f"![picture](data:image/{kind};base64,{encoded})")
    return value


def describe(store: Store, state: State) -> dict[str, Any]:
    record = state.record
    if record.off:
        return {"off": record.off}
    shown = {"notes": " ".join(record.notes)} if record.notes else {}
    if failures := failures_of(store, state):
        shown["set aside"] = as_metadata(store, failures[:FAILURES_SHOWN])
    shown |= {name: as_metadata(store, value) for name, value in record.metadata.items()}
    made_with = {"settings": record.settings, "models": record.models}
    path = dg.MetadataValue.path((store.root / record.location).path)
    return shown | {"path": path, "made with": dg.MetadataValue.json(made_with)}


def as_asset(stage: Stage) -> dg.AssetsDefinition:
    @dg.asset(
        name=stage.name,
        group_name=stage.group,
        description=stage.description,
        deps=stage.needs,
        code_version=str(stage.code_version),
    )
    def asset(context: dg.AssetExecutionContext, project: ProjectResource) -> dg.MaterializeResult:
        try:
            opened = project.open()
            state, tally = update(
                opened, stage, RunOptions(project.limit, project.retry_failed, context.log.info)
            )
        except ShowtellError as error:
            raise dg.Failure(str(error), allow_retries=False) from error
        console.print(f"{stage.name:<22}{f'off. {state.record.off}' if state.record.off else tally}")
        return dg.MaterializeResult(
            data_version=dg.DataVersion(state.record.version),
            metadata=describe(opened.store, state) | dataclasses.asdict(tally),
        )

    return asset
