"""The record of which split each video is in. It only grows."""

from collections.abc import Mapping

import pyarrow as pa

from showtell.assets.store.store import Store

SPLITS = ("train", "val", "test")
SCHEMA = pa.schema({"subject": pa.string(), "split": pa.string()})


class Ledger:
    """A subject is `id:<content id>`, `path:<path>`, `folder:<path>` or `name:<file stem>`.

    Hold the project's "ledger" lock from before reading until after `add`.
    """

    def __init__(self, store: Store) -> None:
        self.folder = store.root / "ledger"
        pages = [self.folder / f"{number:06d}" for number in self.folder.numbers()]
        rows = (row for page in pages if page.marker() for row in page.read_rows())
        self.splits: dict[str, str] = {row["subject"]: row["split"] for row in rows}

    def add(self, splits: Mapping[str, str]) -> None:
        new = {subject: split for subject, split in splits.items() if self.splits.get(subject) != split}
        if new:
            page = self.folder / f"{max(self.folder.numbers(), default=0) + 1:06d}"
            count = page.write_rows(({"subject": key, "split": split} for key, split in new.items()), SCHEMA)
            page.finish({"rows": count})
            self.splits |= new
