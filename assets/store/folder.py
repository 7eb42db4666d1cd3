import copy
import hashlib
import json
import os
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import batched
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

from showtell.assets.store.addresses import version_of
from showtell.assets.store.keys import digest

Row = dict[str, Any]

MARKER = "done.json"
ROWS = "rows.parquet"
ROWS_AT_ONCE = 10_000
AHEAD_BYTES = 2**20
OBJECT_STORES = {"s3", "gs", "gcs", "abfs"}
MAKING_FOLDERS = threading.Lock()  # FTP and SFTP fail if another thread makes a parent meanwhile


@cache
def connected(fs: AbstractFileSystem, process: int, thread: int | None) -> AbstractFileSystem:
    """A copy opens a connection of its own, unless fsspec has one for this process and thread."""
    own = copy.copy(fs)
    own.dircache.use_listings_cache = False  # others write here too
    return own


def as_list(column: pa.Array | pa.ChunkedArray) -> list[Any]:
    """Quicker than `to_pylist`. For text, and for numbers without nulls."""
    return column.to_numpy(zero_copy_only=False).tolist()


@dataclass(frozen=True)
class Folder:
    """A place in the store. What it holds counts once its marker is written, and never changes after."""

    system: AbstractFileSystem
    path: str

    @property
    def fs(self) -> AbstractFileSystem:
        """No connection survives a fork, such as a data loader's, and FTP's or SFTP's serves one thread."""
        if self.is_local:
            return self.system
        return connected(self.system, os.getpid(), None if self.system.async_impl else threading.get_ident())

    def __truediv__(self, name: str) -> Folder:
        return Folder(self.system, f"{self.path}/{name}")

    @property
    def is_local(self) -> bool:
        return isinstance(self.system, LocalFileSystem)

    @property
    def has_no_folders(self) -> bool:
        protocols = [self.fs.protocol] if isinstance(self.fs.protocol, str) else self.fs.protocol
        return not OBJECT_STORES.isdisjoint(protocols)

    @property
    def address(self) -> str:
        """What a user or another program opens."""
        given = self.system.storage_options  # FTP and its like leave the server out of their paths
        server = ":".join(str(given[part]) for part in ("host", "port") if given.get(part))
        return self.path if self.is_local else self.system.unstrip_protocol(server + self.path)

    def names(self) -> list[str]:
        found = self.fs.ls(self.path, detail=False) if self.fs.exists(self.path) else []
        return sorted(path.rstrip("/").rpartition("/")[2] for path in found if path != f"{self.path}/")

    def numbered(self, number: int) -> Folder:
        """One of a series without end, which goes into a subfolder for each thousand after the first."""
        name = f"{number:06d}"
        if number < 1000 or self.has(name):  # 0.1.0 kept them all side by side
            return self / name
        return self / f"{number // 1000:03d}xxx/{name}"

    def numbers(self) -> list[int]:
        names = self.names()
        names += [name for group in names if group.endswith("xxx") for name in (self / group).names()]
        return sorted(int(name) for name in names if name.isdigit())

    def has(self, name: str) -> bool:
        return self.fs.exists(f"{self.path}/{name}")

    def open(self, name: str, ahead_bytes: int = AHEAD_BYTES) -> IO[bytes]:
        """`ahead_bytes` is how much more than was asked for each request to a server brings."""
        return self.fs.open(f"{self.path}/{name}", "rb", block_size=ahead_bytes)

    def create(self, name: str) -> IO[bytes]:
        if not self.has_no_folders:  # there it would create a mistyped bucket
            with MAKING_FOLDERS:
                self.fs.makedirs(f"{self.path}/{name}".rpartition("/")[0], exist_ok=True)
        return self.fs.open(f"{self.path}/{name}", "wb")

    def clear(self) -> None:
        # File by file: `rm` would read the brackets in a folder's name as a pattern.
        for path in self.fs.find(self.path):
            self.fs.rm_file(path)

    def read(self, name: str, start: int | None = None, end: int | None = None) -> bytes:
        return self.fs.cat_file(f"{self.path}/{name}", start=start, end=end)

    def write(self, name: str, data: bytes) -> None:
        with self.create(name) as file:
            file.write(data)

    def read_json(self, name: str) -> Any:
        return json.loads(self.read(name))

    def write_json(self, name: str, value: object) -> None:
        self.write(name, json.dumps(value, indent=1).encode())

    def marker(self) -> Row | None:
        try:
            marker = self.read_json(MARKER)
        except FileNotFoundError, ValueError:  # never written, or cut short by a crash
            return None
        if not isinstance(marker, dict):
            return None
        seal = marker.pop("seal", None)  # 0.1.0 wrote none
        return marker if seal in (None, digest(marker)) else None

    def finish(self, marker: Mapping[str, Any]) -> None:
        checksums = {name: self.checksum(name) for name in self.sizes() if name != MARKER}
        sealed = json.loads(json.dumps({**marker, "checksums": checksums}))  # as it will be read
        self.write_json(MARKER, sealed | {"seal": digest(sealed)})

    def intact(self) -> Row | None:
        """The marker, if every file is as it was when that was written. Reads them all."""
        if not (marker := self.marker()):
            return None
        try:
            if "checksums" in marker:
                whole = all(self.checksum(name) == known for name, known in marker["checksums"].items())
            else:  # 0.1.0 recorded sizes alone, and only of results
                whole = "facts" not in marker or self.sizes().items() >= marker["files"].items()
        except FileNotFoundError:
            return None
        return marker if whole else None

    def checksum(self, name: str) -> str:
        with self.open(name, 16 * AHEAD_BYTES) as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]  # type: ignore[call-overload]

    def stamp(self, names: Iterable[str], listing: Mapping[str, int] | None = None) -> int:
        """Changes when one of these is written or removed. Opens none. A remote folder needs a `listing`."""
        try:
            if listing is not None:  # it holds no folders
                return sum(listing.get(name, 0) for name in names) % 2**63
            # fsspec takes several times as long, and every run does this for every result.
            stats = [os.stat(f"{self.path}/{name}") for name in names]  # noqa: PTH116
        except FileNotFoundError, NotADirectoryError:
            return 0
        return sum([stat.st_size + stat.st_ctime_ns for stat in stats]) % 2**63

    def versions(self) -> dict[str, int]:
        """By name, a time in nanoseconds that changes with each write. One listing gives them all."""
        found = self.fs.find(self.path, detail=True).items()
        return {path.removeprefix(f"{self.path}/"): version_of(about) for path, about in found}

    def sizes(self) -> dict[str, int]:
        found = self.fs.find(self.path, detail=True)
        return {path.removeprefix(f"{self.path}/"): about["size"] for path, about in found.items()}

    def read_table(self, name: str = ROWS, without: str | None = None) -> pa.Table:
        # No threads: one of Arrow's that still holds a Python file aborts the interpreter as it exits.
        with self.open(name) as file:
            parquet = pq.ParquetFile(file, pre_buffer=False)
            return parquet.read([c for c in parquet.schema_arrow.names if c != without], use_threads=False)

    def read_columns(
        self, name: str, columns: list[str], where: tuple[str, Collection[str]] | None = None
    ) -> pa.Table:
        """`where` is a column, and the values that a row must have in it. The others are never held."""
        with self.open(name) as file:
            parquet = pq.ParquetFile(file, pre_buffer=False)
            if not where:
                return parquet.read(columns, use_threads=False)
            column, wanted = where[0], pa.array(where[1], pa.string())
            names = list({column, *columns})
            batches = parquet.iter_batches(columns=names, use_threads=False)
            kept = [batch.filter(pc.is_in(batch[column], wanted)).select(columns) for batch in batches]
            return pa.Table.from_batches(kept, pa.schema(map(parquet.schema_arrow.field, columns)))

    def read_batches(self, name: str, columns: list[str]) -> Iterator[pa.RecordBatch]:
        with self.open(name) as file:
            parquet = pq.ParquetFile(file, pre_buffer=False)
            yield from parquet.iter_batches(ROWS_AT_ONCE, columns=columns, use_threads=False)

    def read_rows(self, name: str = ROWS) -> list[Row]:
        """Without the vectors, which `read_vectors` gives."""
        return self.read_table(name, without="vector").to_pylist()

    def write_rows(self, rows: Iterable[Row], schema: pa.Schema, name: str = ROWS) -> int:
        groups = batched(rows, ROWS_AT_ONCE)
        return self.write_tables((pa.Table.from_pylist(group, schema) for group in groups), schema, name)

    def write_tables(self, tables: Iterable[pa.Table], schema: pa.Schema, name: str = ROWS) -> int:
        """Streams, so that memory does not grow with a video's length. Returns the number of rows."""
        count = 0
        with self.create(name) as file, pq.ParquetWriter(file, schema, compression="zstd") as writer:
            for table in tables:
                writer.write_table(table)
                count += len(table)
        return count
