"""What an asset held after a run: its manifest, and how it came about."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import count, repeat
from typing import Any

import pyarrow as pa
from pydantic import BaseModel

from showtell.assets.store.folder import Folder, as_list

WHOLE = "all"  # the one item of an asset that is not made video by video
MANIFEST = "manifest.parquet"
MANIFEST_SCHEMA = pa.schema(dict.fromkeys(["item", "key", "reason", "facts"], pa.string()))


class StoredFacts:
    """The column of a manifest that takes most of its memory, and that most readers never need."""

    def __init__(self, read: Callable[[list[str]], pa.Table]) -> None:
        self.read = read

    @cached_property
    def column(self) -> pa.ChunkedArray:
        return self.read(["facts"])["facts"]


class Entry:
    """There may be millions, so its facts stay JSON, or in the manifest's file, until they are asked for."""

    __slots__ = ("_facts", "_row", "key", "reason")

    def __init__(
        self, key: str, reason: str | None, facts: dict[str, Any] | str | StoredFacts, row: int = 0
    ) -> None:
        self.key, self.reason = key, reason  # why the item was set aside, if it was
        self._facts, self._row = json.dumps(facts) if isinstance(facts, dict) else facts, row

    @property
    def facts_json(self) -> str:
        return self._facts if isinstance(self._facts, str) else self._facts.column[self._row].as_py()

    @property
    def facts(self) -> dict[str, Any]:
        """Counts and times, so that a summary need not open each result. A new copy each time."""
        return json.loads(self.facts_json)

    def __eq__(self, other: object) -> bool:
        same_key = isinstance(other, Entry) and (self.key, self.reason) == (other.key, other.reason)
        return same_key and self.facts == other.facts  # type: ignore[attr-defined]

    def __repr__(self) -> str:
        return f"Entry({self.key!r}, {self.reason!r}, {self.facts_json})"


Manifest = dict[str, Entry]  # by video id, or WHOLE


class Input(BaseModel):
    number: int
    version: str
    experiment: str = ""


class Record(BaseModel):
    """The marker of a state."""

    asset: str
    number: int
    version: str  # Dagster's data version
    code_version: int
    off: str | None  # how to turn the asset on, while it is off
    inputs: dict[str, Input]
    settings: dict[str, Any]
    files: dict[str, str]  # by setting, a stamp of the sizes and times of what it points to
    models: dict[str, str]  # by name, the commit or the hash of the content
    location: str  # within the store
    notes: list[str]
    metadata: dict[str, Any]
    provenance: dict[str, Any]
    experiment: str = ""  # its name; empty for the project's own results
    overrides: dict[str, Any] = {}  # the settings that the experiment changed


@dataclass(frozen=True)
class State:
    folder: Folder
    record: Record
    only: frozenset[str] | None = None  # the videos to show, for a worker that gets no others

    @property
    def read_manifest(self) -> Callable[[list[str]], pa.Table]:
        """Gives columns of it."""
        where = None if self.only is None else ("item", [WHOLE, *self.only])
        return partial(self.folder.read_columns, MANIFEST, where=where)

    @cached_property
    def manifest(self) -> Manifest:
        items, keys, reasons = map(as_list, self.read_manifest(["item", "key", "reason"]).columns)
        entries = map(Entry, keys, reasons, repeat(StoredFacts(self.read_manifest)), count())
        return dict(zip(items, entries, strict=True))

    @cached_property
    def reasons(self) -> dict[str, str]:
        """For each item that was set aside. Much quicker to read than the manifest."""
        items, reasons = self.read_manifest(["item", "reason"]).drop_null().columns
        return dict(zip(items.to_pylist(), reasons.to_pylist(), strict=True))

    @property
    def set_aside(self) -> set[str]:
        return set(self.reasons)

    @cached_property
    def size(self) -> int:
        return len(self.read_manifest(["reason"]))

    def estimate_total(self, fact: str) -> float:
        """Exact for a small manifest. A large one's first items are a fair sample, as ids are hashes."""
        first = next((as_list(batch["facts"]) for batch in self.folder.read_batches(MANIFEST, ["facts"])), [])
        return sum(json.loads(facts).get(fact, 0) for facts in first) * self.size / max(1, len(first))

    def release(self) -> None:
        """Frees the manifest's memory until it is next asked for."""
        for name in ("manifest", "finished"):
            vars(self).pop(name, None)

    @property
    def reference(self) -> Input:
        return Input(
            number=self.record.number, version=self.record.version, experiment=self.record.experiment
        )

    @cached_property
    def finished(self) -> Manifest:
        return without_failures(self.manifest)


def without_failures(manifest: Manifest) -> Manifest:
    return {item: entry for item, entry in manifest.items() if entry.reason is None}


def total(manifest: Manifest, fact: str) -> int:
    return sum(entry.facts.get(fact, 0) for entry in manifest.values())


def write_manifest(folder: Folder, manifest: Manifest) -> None:
    rows = (
        {"item": item, "key": entry.key, "reason": entry.reason, "facts": entry.facts_json}
        for item, entry in manifest.items()
    )
    folder.write_rows(rows, MANIFEST_SCHEMA, MANIFEST)


def own_facts(entry: Entry) -> dict[str, Any]:
    """Without the store's bookkeeping."""
    return {name: v for name, v in entry.facts.items() if name not in ("seconds", "bytes", "by", "version")}
