"""Brings one asset up to date."""

import time

from showtell.assets.project import Project
from showtell.assets.stage import Outcome, Stage, Summary
from showtell.assets.step import RunOptions, Step
from showtell.assets.store.incremental import Tally
from showtell.assets.store.keys import digest
from showtell.assets.store.state import Input, Record, State, write_manifest


def update(project: Project, stage: Stage, options: RunOptions) -> tuple[State, Tally]:
    with project.lock(stage.name):
        began_s = time.perf_counter()
        project.store.prepare()
        step, stamps, off = (
            Step(project, stage, options),
            stage.stamps_in(project),
            stage.off_in(project.settings),
        )
        outcome = Outcome({}, lambda _: Summary(), version="off") if off else stage.run(step)
        state = save_state(step, outcome, stamps, off)
        step.tally.seconds = round(time.perf_counter() - began_s - step.tally.load_seconds, 3)
        step.tally.load_seconds = round(step.tally.load_seconds, 3)
        return state, step.tally


def save_state(step: Step, outcome: Outcome, stamps: dict[str, str], off: str | None) -> State:
    """Adds a state to the asset's history, unless it would repeat the last."""
    keys = [(item, entry.key, entry.reason) for item, entry in sorted(outcome.manifest.items())]
    inputs = {name: state.record for name, state in step.inputs.items()}
    identity = {
        "version": outcome.version or digest(keys),
        "code_version": step.stage.code_version,
        "off": off,
        "inputs": {name: Input(number=r.number, version=r.version) for name, r in inputs.items()},
        "settings": step.stage.settings_in(step.project),
        "files": stamps,
    }
    last = step.previous
    if last and not outcome.changed and all(getattr(last.record, k) == v for k, v in identity.items()):
        return last

    folder = step.store.state_folder(step.stage.name, step.number)
    folder.clear()
    write_manifest(folder, outcome.manifest)
    summary = outcome.summarize(folder)
    record = Record(
        asset=step.stage.name,
        number=step.number,
        models=step.models,
        location=step.store.locate(outcome.location or folder),
        notes=summary.notes,
        metadata=summary.metadata,
        provenance=step.provenance(),
        **identity,  # type: ignore[arg-type]
    )
    folder.finish(record.model_dump(mode="json"))
    return State(folder, record)
