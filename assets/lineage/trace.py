"""From a result back to its videos, weights, settings and code."""

from collections import defaultdict
from typing import Any

from showtell.assets.errors import Damaged
from showtell.assets.report_summary import REPORT
from showtell.assets.shards.reader import Shards, index_name
from showtell.assets.store.folder import Row
from showtell.assets.store.ledger import SPLITS
from showtell.assets.store.state import WHOLE, State
from showtell.assets.store.store import Store

Lineage = dict[str, Any]  # docs/lineage.md lists the keys


def ancestors(store: Store, starts: list[State]) -> dict[str, State]:
    """By asset, those that had a part in it. With one unreadable, any account would be untrue."""
    states = store.ancestry(starts)
    for state in states.values():
        if lost := state.record.inputs.keys() - states.keys():
            raise Damaged(f"The record of the {min(lost)} that this was made from is damaged.")
    if (shards := states.get("grounding_shards")) and shards.record.settings.get("grounding.feature_files"):
        return {name: state for name, state in states.items() if name.startswith("grounding_")}
    return {name: state for name, state in states.items() if not state.record.off}


def find(states: dict[str, State], suffix: str) -> State | None:
    return next((state for name, state in states.items() if name.endswith(suffix)), None)


def settings_of(states: dict[str, State]) -> dict[str, Any]:
    merged = {key: value for state in states.values() for key, value in state.record.settings.items()}
    return dict(sorted(merged.items()))


def weights_of(states: dict[str, State]) -> dict[str, str]:
    """By name, the commit of a hub model or else a hash."""
    named = {name: revision for state in states.values() for name, revision in state.record.models.items()}
    fitted = {
        name: states[name].record.version for name in ("c3d_weights", "epic_detector") if name in states
    }
    return dict(sorted((named | fitted).items()))


def makers_of(store: Store, state: State) -> list[Row]:
    """The provenance of its results, which earlier runs may have made with other libraries."""
    keys = {entry.facts.get("by"): entry.key for entry in state.finished.values()}
    markers = filter(None, (store.result(state.record.asset, key).marker() for key in keys.values()))
    return [marker["provenance"] for marker in markers] or [state.record.provenance]


def software_of(makers: list[Row]) -> dict[str, Any]:
    libraries = defaultdict(set)
    for maker in makers:
        for name, version in maker["libraries"].items():
            libraries[name].add(version)
    code = {maker.get("code", f"showtell {maker['libraries'].get('showtell')}") for maker in makers}
    return {"libraries": {name: sorted(found) for name, found in libraries.items()}, "code": sorted(code)}


def narration_of(states: dict[str, State]) -> dict[str, str]:
    """By path, where each video's words came from."""
    entries = states["narration"].finished if "narration" in states else {}
    return {
        row["video"]: entries[row["id"]].facts["source"]
        + (f" {row['subtitles']}" if row["subtitles"] else "")
        for row in (states["videos"].folder.read_rows() if entries else [])
        if row["id"] in entries
    }


def trace(store: Store, starts: list[State]) -> Lineage:
    states, found = ancestors(store, starts), Lineage()
    if checkpoint := find(states, "_checkpoint"):
        found["checkpoint"] = {"key": checkpoint.manifest[WHOLE].key, "path": checkpoint.record.location}
    rows = states["videos"].folder.read_rows() if "videos" in states else []
    if shards := find(states, "_shards"):
        record, rows = shards.record, Shards.of(store, shards).parts()
        found["shards"] = {"version": record.version, "path": record.location}
        found["shards"]["index"] = index_name(record.number)
        found["shards"]["samples"] = {split: record.metadata[f"{split} samples"] for split in SPLITS}
    found["videos"] = {
        split: sorted(row["video"] for row in rows if row["split"] == split) for split in SPLITS
    }

    settings, makers = settings_of(states), {name: makers_of(store, state) for name, state in states.items()}
    seeds = checkpoint.record.settings.items() if checkpoint else []
    found |= {"narration": narration_of(states), "weights": weights_of(states), "settings": settings}
    found["seed"] = next((seed for key, seed in seeds if key.endswith(".training.seed")), None)
    found["assets"] = {
        name: state.record.model_dump(include={"version", "code_version", "settings", "models"})
        | {"provenance": max(makers[name], key=lambda maker: maker["time"])}
        for name, state in states.items()
    }
    return found | software_of([maker for some in makers.values() for maker in some])


def lineage_of(store: Store, state: State) -> Lineage:
    try:
        return trace(store, [state])
    except Damaged:
        report = store.result_of(state).read_json(REPORT) if state.record.asset.endswith("_report") else {}
        if "changes" not in report:  # 0.1.0 kept only a part of it
            raise
        return report["lineage"]
