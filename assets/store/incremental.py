"""The one incremental mechanism: a result is computed unless its key is already in the store."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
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
# From an item for each key that is to be computed, and the results that there are, to the new entries.
Elsewhere = Callable[[Mapping[str, str], Manifest], AbstractContextManager[Iterator[Entry]]]

REQUESTS_AT_ONCE = 16
QUEUED = 10_000  # a future takes 2 kB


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

    def in_turn(function: Callable[..., Any], *columns: Iterable[Any]) -> Iterator[Any]:
        queued = deque[Future[Any]]()
        for arguments in zip(*columns, strict=False):
            queued.append(pool.submit(function, *arguments))
            if len(queued) >= QUEUED:
                yield queued.popleft().result()
        while queued:
            yield queued.popleft().result()

    try:
        yield in_turn if threads > 1 else map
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

    def refresh(
        self, keys: Mapping[str, str], work: Work, threads: int = 1, elsewhere: Elsewhere | None = None
    ) -> Manifest:
        """`work` raises BadFile to set its item aside. Any other error stops the run and marks nothing."""
        stored = self.find_all(keys)
        # Items may share a key. Its result is then computed once.
        pending = {key: item for item, key in keys.items() if item not in stored}
        at_once = min(threads, len(pending))
        with ExitStack() as stack:
            if elsewhere and pending:
                entries = stack.enter_context(elsewhere(pending, stored))
            else:
                each = stack.enter_context(mapper(threads, self.stopping))
                entries = each(lambda key: self.compute(pending[key], key, work, at_once), pending)
            made = {entry.key: entry for entry in self.track(entries, len(pending))}
        manifest = {item: stored.get(item) or made[keys[item]] for item in sorted(keys)}
        for item, entry in manifest.items():
            self.tally.count(entry, computed=item not in stored)
        return manifest

    def find_all(self, keys: Mapping[str, str]) -> Manifest:
        stored, unknown = {}, []
        for item, key in keys.items():
            entry = self.known.get(item)
            if entry and entry.key == key and self.checked.trusts(self.store.result_path(self.stage, key)):
                stored[item] = entry
            else:
                unknown.append(item)
        with mapper(1 if self.store.root.is_local else REQUESTS_AT_ONCE) as each:
            for item, entry in zip(unknown, each(lambda item: self.find(keys[item]), unknown), strict=True):
                if entry:
                    stored[item] = entry
                elif item in self.known and self.known[item].key == keys[item]:
                    self.damaged += 1
        if self.retry_failed:
            return {item: entry for item, entry in stored.items() if entry.reason is None}
        return stored

    def find(self, key: str) -> Entry | None:
        path = self.store.result_path(self.stage, key)
        if not (marker := (self.store.root / path).intact()):
            return None
        self.checked.trust(path, [MARKER, *marker["files"]])
        return Entry(key, marker["reason"], marker["facts"])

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
