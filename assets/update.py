"""Brings one asset up to date."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from filelock import Timeout

from showtell.assets.errors import Damaged, ShowtellError
from showtell.assets.graph import stage_named
from showtell.assets.memory import memory_explained
from showtell.assets.progress import console
from showtell.assets.project import Project
from showtell.assets.stage import Outcome, Stage, Summary
from showtell.assets.step import RunOptions, Step
from showtell.assets.store.addresses import remote_faults_explained
from showtell.assets.store.checked import Checked
from showtell.assets.store.incremental import Tally
from showtell.assets.store.keys import digest_lists
from showtell.assets.store.state import Record, State, write_manifest


def update(project: Project, stage: Stage, options: RunOptions) -> tuple[State, Tally]:
    with turn_at(project, stage, options), memory_explained(), writing(project):
        began_s = time.perf_counter()
        step = Step(project, stage, options)
        state, tally = advance(step), step.tally
        if stage.review:
            review = Step(project, stage.review, options)
            advance(review)
            tally.load_seconds += review.tally.load_seconds
        tally.seconds = round(time.perf_counter() - began_s - tally.load_seconds, 3)
        tally.load_seconds = round(tally.load_seconds, 3)
        return state, tally


@contextmanager
def writing(project: Project) -> Iterator[None]:
    with remote_faults_explained():
        project.store.prepare()
        with project.lease:
            yield
    project.store.release()


@contextmanager
def turn_at(project: Project, stage: Stage, options: RunOptions) -> Iterator[None]:
    lock = project.lock(stage.name)
    try:
        lock.acquire(timeout=1)
    except Timeout:
        console.print(news := f"{stage.name}: waiting for another run to finish with it.")
        options.log(news)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def advance(step: Step) -> State:
    stage, last = step.stage, step.previous
    causes = {
        "code_version": stage.code_version,
        "off": stage.off_in(step.settings),
        "inputs": {name: state.reference for name, state in step.inputs.items()},
        "settings": stage.settings_in(step.settings),
        "files": stage.stamps_in(step.project),
    }
    if step.options.verify:
        step.checked.forget()
    must_look = stage.scans(step.settings) or step.options.retry_failed
    if last and not must_look and agrees(last, causes) and step.checked.covers(last):
        step.tally.failed = len(last.set_aside)
        step.tally.reused = last.size - step.tally.failed
        return last

    try:
        outcome = Outcome({}, lambda _: Summary(), version="off") if causes["off"] else guarded_run(step)
        state = save_state(step, outcome, causes)
    except Damaged:
        for name, used in step.store.ancestry(list(step.inputs.values())).items():
            Checked(
                step.store.root, name, used.record.experiment
            ).forget()  # so that the next run looks closely
        raise
    if outcome.location:
        step.checked.trust(state.record.location, ["", *outcome.location.names()])
    step.checked.save(state)
    return state


def guarded_run(step: Step) -> Outcome:
    """Dagster's blocking checks hold only within one run. These hold however the stage was started."""
    for name, state in step.inputs.items():
        for check in (check for check in stage_named(name).checks if check.blocking):
            if not (verdict := check.run(step.project, state)).passed:
                raise ShowtellError(f"{name} fails the check {check.name}: {verdict.message}")
    return step.stage.run(step)


def agrees(state: State, fields: dict[str, Any]) -> bool:
    return all(getattr(state.record, name) == value for name, value in fields.items())


def save_state(step: Step, outcome: Outcome, causes: dict[str, Any]) -> State:
    """Adds a state to the asset's history, unless it would repeat the last."""
    manifest = outcome.manifest
    keys = ((item, manifest[item].key, manifest[item].reason) for item in sorted(manifest))
    inputs = {name: state.reference for name, state in step.inputs.items()}  # the work may choose others
    identity: dict[str, Any] = causes | {"version": outcome.version or digest_lists(keys), "inputs": inputs}
    if step.previous and not outcome.changed and agrees(step.previous, identity):
        return step.previous

    step.project.lease.confirm()
    folder = step.line.numbered(step.number)
    write_manifest(folder, manifest)
    summary = outcome.summarize(folder)
    record = Record(
        asset=step.stage.name,
        number=step.number,
        models=step.models,
        location=step.store.locate(outcome.location or folder),
        notes=summary.notes,
        metadata=summary.metadata,
        provenance=step.provenance(),
        experiment=step.experiment,
        overrides=step.project.experiment.of(step.stage.name),
        **identity,
    )
    folder.finish(record.model_dump(mode="json"))
    return State(folder, record)
