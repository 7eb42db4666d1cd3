"""The record of which split each video is in. It only grows."""

import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Self

import pyarrow as pa

from showtell.assets.errors import ShowtellError
from showtell.assets.store.folder import Folder, as_list
from showtell.assets.store.store import Store

SPLITS = ("train", "val", "test")
SCHEMA = pa.schema({"subject": pa.string(), "split": pa.string()})
PLACES = ("ledger", "ledger-copy")  # it cannot be computed again, so each page is kept twice
REMEDY = "Restore it from a backup or start a new project, since test videos could otherwise be trained on."


def read_page(page: Folder) -> pa.Table | None:
    with suppress(FileNotFoundError, pa.ArrowInvalid):
        return page.read_table() if page.intact() else None
    return None


class Ledger:
    """A subject is `id:<content id>`, `path:<path>`, `folder:<path>` or `name:<file stem>`.

    Hold the project's "ledger" lock from before reading until after `add`.
    """

    def __init__(self, store: Store) -> None:
        self.places = [store.root / place for place in PLACES]
        self.pages = max((number for place in self.places for number in place.numbers()), default=0)
        self.splits: dict[str, str] = {}
        self.unwritten: list[tuple[Folder, pa.Table]] = []  # pages that one of the two places lacks
        for number in range(1, self.pages + 1):
            page, copy = self.page(number)
            first, second = read_page(page), read_page(copy)
            if rows := first or second:
                splits = map(sys.intern, as_list(rows["split"]))
                self.splits.update(zip(as_list(rows["subject"]), splits, strict=True))
                self.unwritten += [
                    (place, rows) for place, read in ((page, first), (copy, second)) if not read
                ]
            elif (
                page.marker() or copy.names()
            ):  # otherwise a crash cut it short, before anything relied on it
                raise ShowtellError(f"{page.path}, a page of the ledger of splits, is damaged. {REMEDY}")

    def page(self, number: int) -> list[Folder]:
        return [place.numbered(number) for place in self.places]

    def require(self, videos: Iterable[str]) -> Self:
        """For the ids that an earlier run gave a split."""
        if any(f"id:{video}" not in self.splits for video in videos):
            raise ShowtellError(f"The ledger of splits, {self.places[0].path}, has lost pages. {REMEDY}")
        return self

    def add(self, splits: Mapping[str, str]) -> None:
        new = {subject: split for subject, split in splits.items() if self.splits.get(subject) != split}
        if new:
            self.pages += 1
            rows = pa.table([list(new), list(new.values())], schema=SCHEMA)
            self.unwritten += [(page, rows) for page in self.page(self.pages)]
            self.splits |= new
        for page, rows in self.unwritten:
            page.clear()
            page.finish({"rows": page.write_tables([rows], SCHEMA)})
        self.unwritten = []
