"""What differs between two results of an asset, in a few lines."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from showtell.assets.lineage.trace import ancestors, find, makers_of, settings_of, software_of, weights_of
from showtell.assets.lineage.versions import describe_result, state_before
from showtell.assets.report_summary import REPORT
from showtell.assets.shards.reader import Shards
from showtell.assets.store.folder import Row
from showtell.assets.store.state import WHOLE, State
from showtell.assets.store.store import Store

SAME_CHECKPOINT = "the checkpoint is the same"

States = dict[str, State]  # by asset


def difference_of(store: Store, state: State) -> Row:
    """What changed since the result before. A report recorded that, which holds even if that one is gone."""
    is_report = state.record.asset.endswith("_report")
    report = store.result_of(state).read_json(REPORT) if is_report else {}
    if "changes" in report:
        number = state.manifest[WHOLE].facts["before"]["report"]
        before, lines = store.state(state.record.asset, number) if number else None, report["changes"]
    else:
        before = state_before(store, state)
        lines = changes(store, [before], [state]) if before else []
    return {
        "before": before and describe_result(store, before),
        "changes": lines,
        "previous": None if SAME_CHECKPOINT in lines else report.get("previous"),
    }


def changes(store: Store, earlier: list[State], later: list[State]) -> list[str]:
    old, new = ancestors(store, earlier), ancestors(store, later)
    switched = sorted(old.keys() ^ new.keys()) if "videos" in old and "videos" in new else []
    before, after = find(old, "_checkpoint"), find(new, "_checkpoint")
    topics: list[Iterable[str]] = [
        video_changes(store, old, new),
        differences(settings_of(old), settings_of(new)),
        differences(revisions(old), revisions(new)),
        [f"{asset} turned {'on' if asset in new else 'off'}" for asset in switched],
        differences(software(store, old), software(store, new)),
        [SAME_CHECKPOINT] if before and after and before.record.version == after.record.version else [],
    ]
    return list(filter(None, map("; ".join, topics))) or ["made again from the same inputs"]


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """Of the keys that both have."""

    def shown(value: Any) -> Any:
        return '""' if value == "" else value

    return [f"{key} {shown(old[key])} → {shown(now)}" for key, now in new.items() if old.get(key, now) != now]


def revisions(states: States) -> dict[str, str]:
    return {f"weights of {name}": revision[:8] for name, revision in weights_of(states).items()}


def software(store: Store, states: States) -> dict[str, str]:
    makers = {asset: makers_of(store, state) for asset, state in states.items()}
    found = software_of([maker for some in makers.values() for maker in some])
    versions = {name: " and ".join(versions) for name, versions in found["libraries"].items()}
    versions |= {
        f"code version of {asset}": str(state.record.code_version) for asset, state in states.items()
    }
    if checkpoint := find(states, "_checkpoint"):
        [maker] = makers[checkpoint.record.asset]
        versions |= {
            f"training {name}": maker[name] for name in ("code", "device", "precision") if name in maker
        }
    return versions


def parts_in(store: Store, states: States) -> dict[str, Row]:
    shards = find(states, "_shards")
    return {row["video_id"]: row for row in Shards.of(store, shards).parts()} if shards else {}


def counted(count: int, what: str) -> str:
    return f"{count} video{'' if count == 1 else 's'} {what}"


def by_split(rows: list[Row], verb: str, preposition: str) -> str:
    counts = Counter(row["split"] for row in rows)
    held_out = [
        f"{counts[split]} of them {preposition} {split}" for split in ("test", "val") if counts[split]
    ]
    return ", ".join([counted(len(rows), verb), *held_out])


def video_changes(store: Store, old: States, new: States) -> Iterator[str]:
    old_parts, new_parts = parts_in(store, old), parts_in(store, new)
    # A project with ready-made features has no library, and its shards stand for one.
    was, now = (
        {row["id"]: row for row in states["videos"].folder.read_rows()} if "videos" in states else parts
        for states, parts in ((old, old_parts), (new, new_parts))
    )
    added = {row["video"]: row for video, row in now.items() if video not in was}
    removed = {row["video"]: row for video, row in was.items() if video not in now}
    for rows, verb, preposition in (
        ([row for path, row in added.items() if path not in removed], "added", "to"),
        ([row for path, row in removed.items() if path not in added], "removed", "from"),
        ([row for path, row in added.items() if path in removed], "replaced", "in"),
    ):
        if rows:
            yield by_split(rows, verb, preposition)

    kept = was.keys() & now.keys()
    if renamed := sum(was[video]["video"] != now[video]["video"] for video in kept):
        yield counted(renamed, "renamed")
    if "narration" in old and "narration" in new:
        before, after = old["narration"].manifest, new["narration"].manifest
        if retold := sum(before[v].key != after[v].key for v in kept & before.keys() & after.keys()):
            yield counted(retold, "with other narration")
    lost_before, lost = (set().union(*(state.set_aside for state in s.values())) for s in (old, new))
    if lost - lost_before:
        yield counted(len(lost - lost_before), "newly set aside")
    resampled = [v for v in kept if old_parts.get(v, {}).get("part") != new_parts.get(v, {}).get("part")]
    if resampled:
        yield by_split([now[video] for video in resampled], "with samples made anew", "in")
        for asset in old.keys() & new.keys():
            stamps = old[asset].record.files
            edited = [
                key for key, stamp in new[asset].record.files.items() if stamps.get(key, stamp) != stamp
            ]
            yield from (f"the files of {key} were written to" for key in edited if asset.endswith("_shards"))
