"""One snapshot of a set of shards: an index, and the tars that it points into.

The index has a row for each sample, so it is read in batches. Only `live` holds a split's rows.
"""

import json
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from showtell.assets.errors import Damaged
from showtell.assets.store.folder import Folder, Row, as_list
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
PART = ["video_id", "video", "split", "part"]


def index_name(number: int) -> str:
    return f"index-{number:06d}.parquet"


def size_of(rows: Iterable[Row]) -> int:
    return sum(member["size"] for row in rows for member in row["members"])


def sample_sizes(index: pa.Table) -> np.ndarray:
    members = index["members"].combine_chunks()
    sizes = pc.list_flatten(members).field("size").to_numpy()
    return np.bincount(pc.list_parent_indices(members).to_numpy(), sizes, len(index)).astype(np.int64)


def add_up(table: pa.Table, by: list[str]) -> pa.Table:
    """`samples` and `bytes`, for each group."""
    sums = table.group_by(by, use_threads=False).aggregate([("samples", "sum"), ("bytes", "sum")])
    return sums.rename_columns({"samples_sum": "samples", "bytes_sum": "bytes"})


class Shards:
    def __init__(self, folder: Folder, index: str) -> None:
        self.folder, self.index = folder, index
        with folder.open(index) as file:
            self.about: dict[str, Any] = json.loads(pq.read_schema(file).metadata[b"about"])

    @classmethod
    def of(cls, store: Store, state: State) -> Shards:
        folder, index = store.root / state.record.location, index_name(state.record.number)
        with suppress(FileNotFoundError, pa.ArrowInvalid):
            if not state.folder.has(INDEX_CHECKSUM):  # 0.1.0 wrote none, so only reading it shows damage
                deque(folder.read_batches(index, INDEX_SCHEMA.names), maxlen=0)
                return cls(folder, index)
            if folder.checksum(index) == state.folder.read_json(INDEX_CHECKSUM):
                return cls(folder, index)
        raise Damaged(f"{folder.path}/{index} is damaged. The next run of the shards rebuilds it.")

    def tables(self) -> Iterator[pa.Table]:
        """The index, a piece at a time. The cast adds the empty `crc` to one of 0.1.0."""
        batches = self.folder.read_batches(self.index, INDEX_SCHEMA.names)
        return (pa.table(batch).cast(INDEX_SCHEMA) for batch in batches)

    def rows(self, where: pc.Expression | None = None) -> Iterator[Row]:
        """In the order of the tars."""
        for table in self.tables():
            yield from (table if where is None else table.filter(where)).to_pylist()

    @cached_property
    def tars(self) -> list[str]:
        batches = self.folder.read_batches(self.index, ["shard"])
        return sorted({tar for batch in batches for tar in as_list(batch["shard"].unique())})

    @cached_property
    def holdings(self) -> pa.Table:
        """The index without `key` and `members`: the `samples` and `bytes` of each part in each tar."""
        place = [*PART, "live", "shard"]

        def counted(index: pa.Table) -> pa.Table:
            counts = {"samples": np.ones(len(index), np.int64), "bytes": sample_sizes(index)}
            return add_up(pa.table({name: index[name] for name in place} | counts), place)

        return pa.concat_tables([counted(INDEX_SCHEMA.empty_table()), *map(counted, self.tables())])

    @cached_property
    def live_parts(self) -> pa.Table:
        """PART, `samples` and `bytes`, for each video that has live samples."""
        return add_up(self.holdings.filter(pc.field("live")), PART)

    def parts(self) -> list[Row]:
        return self.live_parts.to_pylist()

    def live(self, split: str) -> list[Row]:
        """In order of key, so that the way the tars grew changes nothing."""
        return sorted(self.rows(pc.field("live") & (pc.field("split") == split)), key=lambda row: row["key"])

    def distinct(self, column: str, split: str) -> list[str]:
        return sorted(as_list(self.live_parts.filter(pc.field("split") == split)[column].unique()))

    def identity(self, *splits: str) -> str:
        return digest([self.distinct("part", split) for split in splits])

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
