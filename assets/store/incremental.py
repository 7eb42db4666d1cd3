"""The one incremental mechanism: a result is computed unless its key is already in the store."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from showtell.assets.errors import BadFile
from showtell.assets.store.checked import Checked
from showtell.assets.store.folder import MARKER, Folder
from showtell.assets.store.keys import digest
from showtell.assets.store.state import Entry, Manifest
from showtell.assets.store.store import Store

Facts = dict[str, Any]
Work = Callable[[str, Folder], Facts]  # writes one item's files


@dataclass
class Tally:
    computed: int = 0
    reused: int = 0
    failed: int = 0
    seconds: float = 0.0
    load_seconds: float = 0.0

    def __str__(self) -> str:
        counts = {"computed": self.computed, "reused": self.reused, "set aside": self.failed}
        said = ", ".join(f"{count} {name}" for name, count in counts.items() if count) or "nothing to do"
        return f"{said} ({self.seconds + self.load_seconds:.1f} s)"

    def count(self, entry: Entry, computed: bool) -> None:
        self.failed += entry.reason is not None
        self.computed += entry.reason is None and computed
        self.reused += entry.reason is None and not computed


@contextmanager
def mapper(threads: int, stopping: threading.Event | None = None) -> Iterator[Callable[..., Iterator[Any]]]:
    """`map`, on threads if there are several. An error or Ctrl-C drops the work not yet begun, and sets
    `stopping` for the work in hand.
    """
    pool = ThreadPoolExecutor(threads)
    try:
        yield pool.map if threads > 1 else map
    except BaseException:
        if stopping:
            stopping.set()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


@dataclass
class Refresher:
    store: Store
    stage: str
    known: Manifest  # from the last run, which saves opening each marker
    checked: Checked
    retry_failed: bool
    provenance: Callable[[], dict[str, Any]]
    track: Callable[[Iterable[Any], int], Iterable[Any]]
    tally: Tally = field(default_factory=Tally)
    stopping: threading.Event = field(default_factory=threading.Event)
    damaged: int = 0

    def refresh(self, keys: Mapping[str, str], work: Work, threads: int = 1) -> Manifest:
        """`work` raises BadFile to set its item aside. Any other error stops the run and marks nothing."""
        stored = {item: entry for item, key in keys.items() if (entry := self.find(item, key))}
        # Items may share a key. Its result is then computed once.
        pending = {key: item for item, key in keys.items() if item not in stored}
        at_once = min(threads, len(pending))
        with mapper(threads, self.stopping) as each:
            entries = each(lambda key: self.compute(pending[key], key, work, at_once), pending)
            made = {entry.key: entry for entry in self.track(entries, len(pending))}
        manifest = {item: stored.get(item) or made[key] for item, key in sorted(keys.items())}
        for item, entry in manifest.items():
            self.tally.count(entry, computed=item not in stored)
        return manifest

    def find(self, item: str, key: str) -> Entry | None:
        path, entry = self.store.result_path(self.stage, key), self.known.get(item)
        was_known = bool(entry and entry.key == key)
        if not (was_known and self.checked.trusts(path)):
            folder = self.store.root / path
            marker = folder.intact()
            entry = Entry(key, marker["reason"], marker["facts"]) if marker else None
            self.damaged += was_known and not marker
            if marker:
                self.checked.trust(path, [MARKER, *marker["files"]])
        return None if entry and entry.reason is not None and self.retry_failed else entry

    def compute(self, item: str, key: str, work: Work, at_once: int = 1) -> Entry:
        """Items that are worked on `at_once` share the time."""
        folder, reason = self.store.result(self.stage, key), None
        folder.clear()
        began_s = time.perf_counter() - self.tally.load_seconds
        try:
            facts = work(item, folder)
        except BadFile as error:
            folder.clear()
            facts, reason = {}, str(error)
        sizes, seconds = folder.sizes(), time.perf_counter() - self.tally.load_seconds - began_s
        facts |= {"seconds": round(max(0, seconds) / at_once, 3), "bytes": sum(sizes.values())}
        made = self.provenance()
        # Results with the same `by` share their code, libraries and device, so lineage opens only one.
        facts["by"] = digest({**made, "time": None, "models": None})[:8]
        folder.finish({"reason": reason, "facts": facts, "files": sizes, "provenance": made})
        self.checked.trust(self.store.locate(folder), [MARKER, *sizes])
        return Entry(key, reason, facts)
