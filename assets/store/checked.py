"""Remembers which files were found whole, so that a run reads only those that were touched since."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from showtell.assets.store.folder import Folder
from showtell.assets.store.state import State

Seen = list[Any]  # a stamp, and then what to add to the path to name each file that it stands for


class Checked:
    """A cache for one asset. Without it a run is slower, and no less right."""

    def __init__(self, root: Folder, asset: str, experiment: str = "") -> None:
        self.root, self.name = root, f"checked/{experiment}{'-' if experiment else ''}{asset}-stamps.json"
        self.state: int | None = None  # the number of the state that `before` covers in full
        self.before: dict[str, Seen] = {}  # by path within the store
        self.now: dict[str, Seen] = {}
        with suppress(FileNotFoundError, ValueError, TypeError):
            self.state, self.before = self.root.read_json(self.name)

    def is_untouched(self, path: str) -> bool:
        stamp, *names = self.before.get(path, [None])
        return stamp == self.root.stamp([path + name for name in names])

    def trusts(self, path: str) -> bool:
        """If not, the caller checks or rebuilds it, and then calls `trust`."""
        if untouched := self.is_untouched(path):
            self.now[path] = self.before[path]
        return untouched

    def trust(self, path: str, names: Iterable[str] = ()) -> None:
        """These files in a folder, or with no names the file or folder itself."""
        ends = [f"/{name}" for name in names] or [""]
        self.now[path] = [self.root.stamp([path + end for end in ends]), *ends]

    def covers(self, state: State) -> bool:
        return self.state == state.record.number and all(map(self.is_untouched, self.before))

    def save(self, state: State) -> None:
        if (self.state, self.before) != (state.record.number, self.now):
            self.root.write(self.name, json.dumps([state.record.number, self.now]).encode())

    def forget(self) -> None:
        self.state, self.before = None, {}
        with suppress(OSError):
            self.root.fs.rm_file(f"{self.root.path}/{self.name}")
