"""What an asset held after a run: its manifest, and how it came about."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import pyarrow as pa
from pydantic import BaseModel

from showtell.assets.store.folder import Folder

WHOLE = "all"  # the one item of an asset that is not made video by video
MANIFEST = "manifest.parquet"
MANIFEST_SCHEMA = pa.schema(dict.fromkeys(["item", "key", "reason", "facts"], pa.string()))


class Entry(NamedTuple):
    key: str
    reason: str | None  # why the item was set aside, if it was
    facts: dict[str, Any]  # counts and times, so that a summary need not open each result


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

    @cached_property
    def manifest(self) -> Manifest:
        columns = self.folder.read_table(MANIFEST).to_pydict()
        facts = json.loads(f"[{','.join(columns['facts'])}]")
        return dict(zip(columns["item"], map(Entry, columns["key"], columns["reason"], facts), strict=True))

    @cached_property
    def reasons(self) -> dict[str, str | None]:
        """By item. Much quicker to read than the manifest."""
        table = self.folder.read_table(MANIFEST, without="facts")
        return dict(zip(table["item"].to_pylist(), table["reason"].to_pylist(), strict=True))

    @property
    def set_aside(self) -> set[str]:
        return {item for item, reason in self.reasons.items() if reason is not None}

    @property
    def size(self) -> int:
        return len(self.reasons)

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
        {"item": item, "key": entry.key, "reason": entry.reason, "facts": json.dumps(entry.facts)}
        for item, entry in manifest.items()
    )
    folder.write_rows(rows, MANIFEST_SCHEMA, MANIFEST)


def own_facts(entry: Entry) -> dict[str, Any]:
    """Without the store's bookkeeping."""
    return {name: v for name, v in entry.facts.items() if name not in ("seconds", "bytes", "by", "version")}
