"""One snapshot of a set of shards: an index, and the tars that it points into."""

import json
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import pyarrow as pa

from showtell.assets.store.folder import Folder, Row
from showtell.assets.store.keys import digest
from showtell.assets.store.state import State
from showtell.assets.store.store import Store

MEMBER = pa.struct({"name": pa.string(), "offset": pa.int64(), "size": pa.int64()})
INDEX_SCHEMA = pa.schema(
    {
        "key": pa.string(),  # the sample's `__key__`
        "video_id": pa.string(),
        "video": pa.string(),
        "split": pa.string(),
        "part": pa.string(),  # the result key that a video's samples share
        "live": pa.bool_(),
        "shard": pa.string(),
        "members": pa.list_(MEMBER),
    }
)


def index_name(number: int) -> str:
    return f"index-{number:06d}.parquet"


def size_of(rows: Iterable[Row]) -> int:
    return sum(member["size"] for row in rows for member in row["members"])


class Shards:
    def __init__(self, folder: Folder, index: str) -> None:
        self.folder = folder
        table = folder.read_table(index)
        self.rows: list[Row] = table.to_pylist()
        self.about: dict[str, Any] = json.loads(table.schema.metadata[b"about"])

    @classmethod
    def of(cls, store: Store, state: State) -> "Shards":
        return cls(store.root / state.record.location, index_name(state.record.number))

    def live(self, split: str) -> list[Row]:
        """In order of key, so that the way the tars grew changes nothing."""
        return sorted(
            (row for row in self.rows if row["live"] and row["split"] == split), key=lambda r: r["key"]
        )

    def identity(self, *splits: str) -> str:
        return digest([sorted({row["part"] for row in self.live(split)}) for split in splits])

    def videos(self, split: str) -> list[str]:
        return sorted({row["video"] for row in self.live(split)})

    def raw(self, row: Row, only: str | None = None) -> dict[str, bytes]:
        with self.folder.open(row["shard"]) as file:
            sample = {}
            for member in row["members"]:
                if only in (None, member["name"]):
                    file.seek(member["offset"])
                    sample[member["name"]] = file.read(member["size"])
        return sample

    @cached_property
    def decoder(self) -> Any:
        import webdataset

        return webdataset.Decoder([webdataset.imagehandler("pil")])

    def sample(self, row: Row) -> dict[str, Any]:
        return self.decoder(self.raw(row))

    def member(self, row: Row, name: str) -> Any:
        return self.decoder(self.raw(row, name))[name]

    def header(self, row: Row) -> Any:
        """The sample's JSON alone."""
        return json.loads(self.raw(row, "json")["json"])
