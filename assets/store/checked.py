"""Remembers which files were found whole, so that a run reads only those that were touched since."""

import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from showtell.assets.store.folder import Folder
from showtell.assets.store.state import State

Seen = tuple[int, str]  # a stamp, and the names of the files that it stands for, each after a line feed
SCHEMA = pa.schema({"path": pa.string(), "stamp": pa.int64(), "names": pa.string()})
# Asking for the times of millions of files takes minutes. So a run looks at this many results of an
# asset, and at others each day.
SHARE = 25_000


def today() -> int:
    return int(time.time() // 86_400)


class Checked:
    """A cache for one asset. Without it a run is slower, and no less right."""

    def __init__(self, root: Folder, asset: str, experiment: str = "") -> None:
        self.root, self.name = root, f"checked/{experiment}{'-' if experiment else ''}{asset}.parquet"
        self.now: dict[str, Seen] = {}  # by path within the store
        self.passed_over: list[str] = []  # trusted unseen, since their turn is on another day
        self.listings: dict[str, dict[str, int]] = {}

    @cached_property
    def last(self) -> Saved:
        with suppress(FileNotFoundError):
            return Saved(self.root.read(self.name))
        return Saved()

    def is_untouched(self, path: str) -> bool:
        stamp, names = self.last.share.get(path, (None, ""))
        if stamp is None or self.root.is_local:
            return stamp is not None and stamp == self.root.stamp(files_of(path, names))
        # A request for each file would take hours. One listing holds the asset, or a 256th of a large one.
        above = "/".join(path.split("/")[: 3 if self.last.span else 2])
        if above not in self.listings:
            self.listings[above] = self.list_files(above)
        return stamp == self.root.stamp(files_of(path, names), self.listings[above])

    def list_files(self, path: str) -> dict[str, int]:
        place = self.root / path  # which may itself be a file
        return {path if name == place.path else f"{path}/{name}": v for name, v in place.versions().items()}

    def trusts(self, path: str) -> bool:
        """For what an earlier run made. If not, the caller checks or rebuilds it, and then calls `trust`."""
        if (span := self.last.span) and not span[0] <= path <= span[1]:
            self.passed_over.append(path)
            return True
        if untouched := self.is_untouched(path):
            self.now[path] = self.last.share[path]
        return untouched

    def trust(self, path: str, names: Iterable[str] = ()) -> None:
        """These files in a folder, or with no names the file or folder itself."""
        joined = "".join(f"\n{name}" for name in names)
        listing = None if self.root.is_local else self.list_files(path)
        self.now[path] = self.root.stamp(files_of(path, joined), listing), joined

    def covers(self, state: State) -> bool:
        return self.last.state == state.record.number and all(map(self.is_untouched, self.last.share))

    def save(self, state: State) -> None:
        if (self.last.state, self.last.share) == (state.record.number, self.now):
            return
        stamps, names = ([seen[column] for seen in self.now.values()] for column in range(2))
        table = pa.table([list(self.now), stamps, names], schema=SCHEMA)
        if unseen := [path for path in self.passed_over if path not in self.now]:
            table = pa.concat_tables([table, self.last.rows_of(unseen)])
        table = table.sort_by("path").replace_schema_metadata({"state": str(state.record.number)})
        with self.root.create(self.name) as file:
            pq.write_table(table, file, row_group_size=SHARE, compression="zstd", write_page_checksum=True)

    def forget(self) -> None:
        self.last = Saved()
        with suppress(OSError):
            self.root.fs.rm_file(f"{self.root.path}/{self.name}")


class Saved:
    """What the last run wrote: rows in order of path, with a row group for each share."""

    def __init__(self, data: bytes = b"") -> None:
        self.state: int | None = None  # the number of the state that it covers
        self.share: dict[str, Seen] = {}  # today's
        self.span: tuple[str, str] | None = None  # its first and last path, if there are other shares
        with suppress(OSError, ValueError, TypeError, KeyError, pa.ArrowException):  # damaged
            self.file = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True)
            shares, state = self.file.num_row_groups, int(self.file.schema_arrow.metadata[b"state"])
            rows = self.file.read_row_group(today() % shares, use_threads=False).to_pydict()
            self.share = dict(zip(rows["path"], zip(rows["stamp"], rows["names"], strict=True), strict=True))
            self.state, self.span = state, (rows["path"][0], rows["path"][-1]) if shares > 1 else None

    def rows_of(self, paths: list[str]) -> pa.Table:
        with suppress(OSError, pa.ArrowException):
            table = self.file.read(use_threads=False)
            return table.filter(pc.is_in(table["path"], pa.array(paths))).cast(SCHEMA)
        return SCHEMA.empty_table()


def files_of(path: str, names: str) -> list[str]:
    return [f"{path}/{name}" for name in names.split("\n")[1:]] or [path]
