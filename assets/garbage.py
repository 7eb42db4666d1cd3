"""Finds the files in the store that no current asset and no kept report depends on."""

import re
from collections import defaultdict
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from pathlib import PurePosixPath

from filelock import Timeout

from showtell.assets.errors import Damaged, ShowtellError
from showtell.assets.graph import MODELS, STAGES, with_upstreams
from showtell.assets.lineage.versions import name_of, runs_of
from showtell.assets.presence import runs_in
from showtell.assets.project import Project
from showtell.assets.shards.reader import Shards, index_name
from showtell.assets.store.folder import MARKER
from showtell.assets.store.promoted import promoted
from showtell.assets.store.state import WHOLE, State
from showtell.assets.store.store import Store

# What is kept or freed as one. Any other file, such as the ledger or a user's own, is never touched.
UNIT = re.compile(
    r"(?P<unit>(?:states|experiments/x\w+)/(?P<state>\w+)/(?:\d+xxx/)?\d{6,}"
    r"|results/(?!model_commit)(?P<result>\w+)/\w\w/\w\w/[0-9a-f]{32}(?:/[0-9a-f]{32})?"
    r"|saves/(?P<save>\w+)/[0-9a-f]{32})/.+"
    r"|(?P<file>shards/(?P<shard>\w+)/(?:\d+xxx/)?\d{6,}/(?:index-\d+\.parquet|\w+/\d+\.tar))"
)


@dataclass(frozen=True)
class Garbage:
    files: dict[str, dict[str, int]]  # by asset, the size of each path within the store
    reports: list[str]  # those that would go


def kept_reports(store: Store, keep: int | None, experiments: bool) -> tuple[list[State], list[str]]:
    kept, dropped = [], []
    for asset in (f"{model}_report" for model in MODELS):
        for experiment in ["", *store.experiments()]:
            for age, states in enumerate(reversed(runs_of(store, asset, experiment))):
                if experiments if experiment else keep is None or age < keep:
                    kept += states
                else:
                    dropped.append(f"{asset} {name_of(states[0])}")
    return kept, dropped


def units_of(store: Store, state: State) -> set[str]:
    record = state.record
    units = {store.locate(state.folder)}
    units |= {store.result_path(record.asset, entry.key) for entry in state.manifest.values()}
    if record.asset.endswith("_shards") and not record.off:
        with suppress(Damaged):
            units |= {
                f"{record.location}/{n}" for n in (index_name(record.number), *Shards.of(store, state).tars)
            }
    if WHOLE in state.manifest and (key := state.manifest[WHOLE].facts.get("before", {}).get("checkpoint")):
        units.add(store.result_path(record.asset.replace("_report", "_checkpoint"), key))
    return units


def find_garbage(store: Store, keep: int | None = None, keep_experiments: bool = True) -> Garbage:
    """`keep` is the number of each model's latest reports to keep; None keeps all."""
    lines = [(asset, "") for asset in (store.root / "states").names()]
    lines += [(asset, name) for name in store.experiments() for asset in store.line("", name).names()]
    pending, dropped = kept_reports(store, keep, keep_experiments)
    pending += filter(None, (store.current(*line) for line in lines if keep_experiments or not line[1]))
    pending += filter(None, (promoted(store, model) for model in MODELS))
    needed, unreadable = set[str](), set[str]()
    for state in pending:
        if store.locate(state.folder) not in needed:
            needed |= units_of(store, state)
            inputs = {name: store.follow(name, given) for name, given in state.record.inputs.items()}
            pending += filter(None, inputs.values())
            unreadable |= {name for name, found in inputs.items() if not found}
    # A damaged record no longer says what it needs, so all that it might need stays.
    spared = {stage.name for name in unreadable for stage in with_upstreams([name])}
    recorded = set().union(*(units_of(store, state) for line in lines for state in store.history(*line)))

    @cache
    def awaits_next_run(asset: str, unit: str) -> bool:
        """A run that was cut short goes on from its results and saves, which no state lists yet."""
        if unit.startswith("saves/") and keep is None:
            return True
        if unit.startswith("saves/"):
            folder = store.root / unit
            made = max(folder.fs.modified(f"{folder.path}/{name}") for name in folder.sizes())
        elif (
            unit.startswith("results/") and unit not in recorded and (marker := (store.root / unit).marker())
        ):
            made = datetime.fromisoformat(marker["provenance"]["time"])
        else:
            return False
        state = store.current(asset)
        return not state or made >= datetime.fromisoformat(state.record.provenance["time"])

    files: dict[str, dict[str, int]] = defaultdict(dict)
    for path, size in store.root.sizes().items():
        if found := UNIT.fullmatch(path):
            unit, asset = (
                found["unit"] or path,
                found["state"] or found["result"] or found["save"] or found["shard"],
            )
            if unit not in needed and asset not in spared and not awaits_next_run(asset, unit):
                files[asset][path] = size
    return Garbage(dict(sorted(files.items())), dropped)


def collect(project: Project, keep: int | None, keep_experiments: bool) -> Garbage:
    root = project.store.root
    with ExitStack() as locks:
        try:
            for stage in STAGES:
                locks.enter_context(project.lock(stage.name).acquire(blocking=False))
            busy = any(run.alive for run in runs_in(project.folder))
        except Timeout:
            busy = True
        if busy:
            raise ShowtellError("A run is under way, so nothing was deleted. Try again when it has finished.")
        locks.enter_context(project.lease)
        garbage = find_garbage(project.store, keep, keep_experiments)
        paths = [path for files in garbage.files.values() for path in files]
        # Markers first, and reports' before all, so that what a crash leaves half deleted no longer counts.
        for path in sorted(
            paths, key=lambda p: (not p.endswith(MARKER), "_report/" not in p, p.startswith("results/"))
        ):
            root.fs.rm_file(f"{root.path}/{path}")
        folders = {parent for path in paths for parent in PurePosixPath(path).parents[:-1]}
        for folder in [] if root.has_no_folders else sorted(folders, reverse=True):
            with suppress(OSError):  # it is not empty
                root.fs.rmdir(f"{root.path}/{folder}")
    return garbage
