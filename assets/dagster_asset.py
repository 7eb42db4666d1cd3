"""Turns a stage into a Dagster asset and its checks."""

import base64
import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

import dagster as dg
from pydantic import Field, PrivateAttr, create_model

from showtell.assets.errors import ShowtellError
from showtell.assets.graph import INGEST, open_experiment
from showtell.assets.presence import present
from showtell.assets.progress import console
from showtell.assets.project import Project
from showtell.assets.stage import Stage
from showtell.assets.step import RunOptions
from showtell.assets.store.incremental import Tally
from showtell.assets.store.state import State
from showtell.assets.store.store import Store
from showtell.assets.tables import failures_of
from showtell.assets.update import update, writing

FAILURES_SHOWN = 100


class ProjectResource(dg.ConfigurableResource):
    folder: str
    experiment: dict[str, Any] = Field(
        default={},
        description="Training settings for this run alone, as in {grounding.training.learning_rate: 0.001}. "
        "The project's own checkpoints and reports stay as they are.",
    )
    limit: int | None = Field(default=None, description="Add only the first N videos.")
    retry_failed: bool = Field(default=False, description="Try the videos that were set aside again.")
    verify: bool = Field(default=False, description="Read every video and stored result, to find damage.")
    settled_only: bool = Field(default=False, description="Leave files that are still being copied.")

    _project: Project | None = PrivateAttr(None)
    _held: ExitStack = PrivateAttr(default_factory=ExitStack)
    _announced: set[str] = PrivateAttr(default_factory=set)

    @classmethod
    def at(cls, folder: Path, **fields: Any) -> Self:
        """Makes the folder the field's default, or any config in the launchpad would have to repeat it."""
        return create_model(cls.__name__, __base__=cls, folder=(str, str(folder)))(**fields)

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Self]:
        self._project, self._announced = None, set()
        with ExitStack() as self._held:
            yield self

    def open(self) -> Project:
        return open_experiment(Path(self.folder), self.experiment)

    @contextmanager
    def at_work(self, run_id: str, work: str) -> Iterator[Project]:
        """The settings are read once, so that an edit cannot reach half of a run."""
        try:
            self._project = self._project or self.open()
            if work not in self._announced:
                self._announced.add(work)
                self._held.enter_context(present(self._project.folder, run_id, work))
                self._held.enter_context(writing(self._project))
            yield self._project
        except ShowtellError as error:
            raise dg.Failure(str(error), allow_retries=False) from error


def work_of(stage: Stage) -> str:
    return "ingest" if stage in INGEST else "training"


def as_metadata(store: Store, value: Any) -> Any:
    """Users' text goes into text and table values alone, which the UI never reads as markdown."""
    if isinstance(value, list):
        return dg.MetadataValue.table([dg.TableRecord(row) for row in value]) if value else "none"
    if isinstance(value, dict) and "json" in value:
        return dg.MetadataValue.json(value["json"])
    if isinstance(value, dict) and "path" in value:
        return dg.MetadataValue.path((store.root / value["path"]).address)
    if isinstance(value, dict):
        kind = "png" if value["picture"].endswith(".png") else "jpeg"
        encoded = base64.b64encode(store.root.read(value["picture"])).decode()
        return dg.MetadataValue.md(f"![picture](data:image/{kind};base64,{encoded})")
    return value


def as_shown(store: Store, state: State, metadata: dict[str, Any]) -> dict[str, Any]:
    """An experiment's numbers go by other names, which keeps them out of the plots of the project's."""
    record, shown = state.record, {}
    if record.experiment:
        shown = {"experiment": record.experiment, "overrides": dg.MetadataValue.json(record.overrides)}
    for name, value in metadata.items():
        apart = record.experiment and isinstance(value, int | float)
        shown[f"experiment's {name}" if apart else name] = as_metadata(store, value)
    return shown


def describe(store: Store, state: State) -> dict[str, Any]:
    record = state.record
    if record.off:
        return {"off": record.off}
    shown = {"notes": " ".join(record.notes)} if record.notes else {}
    if state.set_aside:
        shown["set aside"] = as_metadata(store, failures_of(store, state)[:FAILURES_SHOWN])
    shown |= as_shown(store, state, record.metadata)
    made_with = {"settings": record.settings, "models": record.models}
    path = dg.MetadataValue.path((store.root / record.location).address)
    return shown | {"path": path, "made with": dg.MetadataValue.json(made_with)}


def update_in(
    context: dg.OpExecutionContext | dg.AssetExecutionContext,
    resource: ProjectResource,
    project: Project,
    stage: Stage,
    inputs: Sequence[State] = (),
) -> tuple[State, Tally]:
    options = RunOptions(
        limit=resource.limit,
        retry_failed=resource.retry_failed,
        verify=resource.verify,
        settled_only=resource.settled_only,
        inputs={state.record.asset: state for state in inputs},
        log=context.log.info,
    )
    state, tally = update(project, stage, options)
    console.print(f"{stage.name:<22}{f'off. {state.record.off}' if state.record.off else tally}")
    return state, tally


def as_asset(stage: Stage) -> dg.AssetsDefinition:
    @dg.asset(
        name=stage.name,
        group_name=stage.group,
        description=stage.description,
        deps=stage.upstreams,
        code_version=str(stage.code_version),
    )
    def asset(context: dg.AssetExecutionContext, project: ProjectResource) -> dg.MaterializeResult:
        with project.at_work(context.run.run_id, work_of(stage)) as opened:
            state, tally = update_in(context, project, opened, stage)
        return dg.MaterializeResult(
            data_version=dg.DataVersion(state.record.version),
            metadata=describe(opened.store, state) | dataclasses.asdict(tally),
        )

    return asset


def as_checks(stage: Stage) -> dg.AssetChecksDefinition:
    specs = [
        dg.AssetCheckSpec(
            check.name, asset=stage.name, description=check.description, blocking=check.blocking
        )
        for check in stage.checks
    ]

    @dg.multi_asset_check(name=f"{stage.name}_checks", specs=specs, can_subset=True)
    def checks(
        context: dg.AssetCheckExecutionContext, project: ProjectResource
    ) -> Iterator[dg.AssetCheckResult]:
        wanted = {key.name for key in context.selected_asset_check_keys}
        with project.at_work(context.run.run_id, work_of(stage)) as opened:
            state = opened.require(stage.name)
            verdicts = {check: check.run(opened, state) for check in stage.checks if check.name in wanted}
        for check, verdict in verdicts.items():
            yield dg.AssetCheckResult(
                asset_key=stage.name,
                check_name=check.name,
                passed=verdict.passed,
                severity=dg.AssetCheckSeverity.ERROR if check.blocking else dg.AssetCheckSeverity.WARN,
                # Not as the description, which the UI reads as markdown.
                metadata={"finding": verdict.message} | as_shown(opened.store, state, verdict.metadata),
            )

    return checks
