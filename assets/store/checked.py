"""Remembers which files were found whole, so that a run reads only those that were touched since."""

from contextlib import suppress

from showtell.assets.store.folder import Folder
from showtell.assets.store.state import State


class Checked:
    """A cache for one asset. Without it a run is slower, and no less right."""

    def __init__(self, root: Folder, asset: str, experiment: str = "") -> None:
        self.root, self.name = root, f"checked/{experiment}{'-' if experiment else ''}{asset}.json"
        self.state: int | None = None  # the number of the state that `before` covers in full
        self.before: dict[str, int] = {}  # by path within the store, its stamp
        self.now: dict[str, int] = {}
        with suppress(FileNotFoundError, ValueError, TypeError):
            self.state, self.before = self.root.read_json(self.name)

    def trusts(self, path: str) -> bool:
        """If not, and the caller does not find it whole, it must rebuild it and then call `trust`."""
        self.trust(path)
        return self.before.get(path) == self.now[path]

    def trust(self, path: str) -> None:
        self.now[path] = self.root.stamp(path)

    def covers(self, state: State) -> bool:
        untouched = (self.root.stamp(path) == stamp for path, stamp in self.before.items())
        return self.state == state.record.number and all(untouched)

    def save(self, state: State) -> None:
        if (self.state, self.before) != (state.record.number, self.now):
            self.root.write_json(self.name, [state.record.number, self.now])

    def forget(self) -> None:
        self.state, self.before = None, {}
        with suppress(OSError):
            self.root.fs.rm_file(f"{self.root.path}/{self.name}")
