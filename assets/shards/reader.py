"""One snapshot of a set of shards: an index, and the tars that it points into."""

import json
import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any

import pyarrow as pa

from showtell.assets.errors import Damaged
from showtell.assets.store.folder import Folder, Row
from showtell.assets.store.keys import digest
from showtell.assets.store.state import State
from showtell.assets.store.store import Store

MEMBER = pa.struct({"name": pa.string(), "offset": pa.int64(), "size": pa.int64(), "crc": pa.uint32()})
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
INDEX_CHECKSUM = "index.json"  # in the state's folder


def index_name(number: int) -> str:
    return f"index-{number:06d}.parquet"


def size_of(rows: Iterable[Row]) -> int:
    return sum(member["size"] for row in rows for member in row["members"])


class Shards:
    def __init__(self, folder: Folder, table: pa.Table) -> None:
        self.folder, self.table = folder, table
        self.about: dict[str, Any] = json.loads(table.schema.metadata[b"about"])

    @classmethod
    def of(cls, store: Store, state: State) -> "Shards":
        folder, index = store.root / state.record.location, index_name(state.record.number)
        with suppress(FileNotFoundError, pa.ArrowInvalid):
            unsealed = not state.folder.has(INDEX_CHECKSUM)  # as 0.1.0 wrote it
            if unsealed or folder.checksum(index) == state.folder.read_json(INDEX_CHECKSUM):
                return cls(folder, folder.read_table(index))
        raise Damaged(f"{folder.path}/{index} is damaged. The next run of the shards rebuilds it.")

    @cached_property
    def rows(self) -> list[Row]:
        return self.table.to_pylist()

    @cached_property
    def tars(self) -> list[str]:
        return sorted(self.table["shard"].unique().to_pylist())

    def parts(self) -> list[Row]:
        """`video_id`, `video`, `split`, `part` and `key_count`, for each video that has live samples."""
        live = self.table.select(["video_id", "video", "split", "part", "key"]).filter(self.table["live"])
        grouped = live.group_by(live.column_names[:-1], use_threads=False)
        return grouped.aggregate([("key", "count")]).to_pylist()

    def live(self, split: str) -> list[Row]:
        """In order of key, so that the way the tars grew changes nothing."""
        return sorted(
            (row for row in self.rows if row["live"] and row["split"] == split), key=lambda r: r["key"]
        )

    def identity(self, *splits: str) -> str:
        parts = self.parts()
        return digest([sorted({row["part"] for row in parts if row["split"] == split}) for split in splits])

    def videos(self, split: str) -> list[str]:
        return sorted({row["video"] for row in self.parts() if row["split"] == split})

    def raw(self, row: Row, only: str | None = None) -> dict[str, bytes]:
        members = [member for member in row["members"] if only in (None, member["name"])]
        if not members:
            return {}
        # One read, and so one request to a server: a sample's members lie side by side.
        start = members[0]["offset"]
        block = self.folder.read(row["shard"], start, members[-1]["offset"] + members[-1]["size"])
        sample = {}
        for member in members:
            offset = member["offset"] - start
            sample[member["name"]] = data = block[offset : offset + member["size"]]
            if member.get("crc") not in (None, zlib.crc32(data)):
                tar = f"{self.folder.path}/{row['shard']}"
                raise Damaged(f"{tar} is damaged. The next run of the shards rebuilds it.")
        return sample

    def sample(self, row: Row, only: str | None = None) -> dict[str, Any]:
        import webdataset

        raw = self.raw(row, only)
        plain = [name for name in raw if name.endswith(("jpg", "json", ".npy"))]  # it would unpickle a .pkl
        return webdataset.Decoder([webdataset.imagehandler("pil")], only=plain)(raw)

    def member(self, row: Row, name: str) -> Any:
        return self.sample(row, name)[name]

    def header(self, row: Row) -> Any:
        """The sample's JSON alone."""
        return json.loads(self.raw(row, "json")["json"])
