"""The record of which split each video is in. It only grows."""

from collections.abc import Mapping
from contextlib import suppress

import pyarrow as pa

from showtell.assets.errors import ShowtellError
from showtell.assets.store.folder import MARKER, ROWS, Folder, Row
from showtell.assets.store.store import Store

SPLITS = ("train", "val", "test")
SCHEMA = pa.schema({"subject": pa.string(), "split": pa.string()})
COPY = "copy.parquet"  # the ledger cannot be computed again, so each page is kept twice


def read_page(page: Folder) -> list[Row]:
    checksums = (page.marker() or {}).get("checksums")
    for name in (ROWS, COPY):
        with suppress(FileNotFoundError, pa.ArrowInvalid):
            if not checksums or page.checksum(name) == checksums[name]:
                return page.read_rows(name)
    if page.has(MARKER):
        raise ShowtellError(
            f"{page.path}, a page of the ledger of splits, is damaged. Restore it from a backup. "
            "If you delete it instead, the splits are recovered from the records of earlier runs."
        )
    return []  # cut short by a crash, before anything relied on it


class Ledger:
    """A subject is `id:<content id>`, `path:<path>`, `folder:<path>` or `name:<file stem>`.

    Hold the project's "ledger" lock from before reading until after `add`.
    """

    def __init__(self, store: Store) -> None:
        self.folder = store.root / "ledger"
        pages = [self.folder / f"{number:06d}" for number in self.folder.numbers()]
        rows = (row for page in pages for row in read_page(page))
        self.splits: dict[str, str] = {row["subject"]: row["split"] for row in rows}

    def add(self, splits: Mapping[str, str]) -> None:
        new = {subject: split for subject, split in splits.items() if self.splits.get(subject) != split}
        if new:
            page = self.folder / f"{max(self.folder.numbers(), default=0) + 1:06d}"
            count = page.write_rows(({"subject": key, "split": split} for key, split in new.items()), SCHEMA)
            page.write(COPY, page.read(ROWS))
            page.finish({"rows": count})
            self.splits |= new
