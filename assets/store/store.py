import fsspec

from showtell.assets.errors import ShowtellError
from showtell.assets.store.folder import Folder
from showtell.assets.store.state import WHOLE, Record, State

FORMAT_VERSION = 1


class Store:
    """docs/store.md shows the layout."""

    def __init__(self, url: str) -> None:
        try:
            fs, path = fsspec.url_to_fs(url)
        except (ValueError, ImportError) as error:
            raise ShowtellError(f"Cannot open the store at {url}: {error}") from error
        self.root = Folder(fs, path.rstrip("/"))
        if (marker := (self.root / "format").marker()) and marker["version"] > FORMAT_VERSION:
            raise ShowtellError(f"The store at {url} has format {marker['version']}. Upgrade showtell.")

    def prepare(self) -> None:
        if not (self.root / "format").marker():
            (self.root / "format").finish({"version": FORMAT_VERSION})

    def result(self, stage: str, key: str) -> Folder:
        # Two levels of fan-out keep each folder small at millions of videos.
        return self.root / f"results/{stage}/{key[:2]}/{key[2:4]}/{key}"

    def saves(self, stage: str, key: str) -> Folder:
        """Where a training keeps what it needs to resume, until the result with this key is finished."""
        return self.root / f"saves/{stage}/{key}"

    def result_of(self, state: State, item: str = WHOLE) -> Folder:
        return self.result(state.record.asset, state.manifest[item].key)

    def locate(self, folder: Folder) -> str:
        """A path that stays true when the store moves."""
        return folder.path.removeprefix(f"{self.root.path}/")

    def state_folder(self, asset: str, number: int) -> Folder:
        return self.root / f"states/{asset}/{number:06d}"

    def state(self, asset: str, number: int) -> State | None:
        folder = self.state_folder(asset, number)
        marker = folder.marker()
        return State(folder, Record(**marker)) if marker else None

    def current(self, asset: str) -> State | None:
        newest_first = reversed((self.root / f"states/{asset}").numbers())
        return next(filter(None, (self.state(asset, number) for number in newest_first)), None)

    def require(self, asset: str) -> State:
        if state := self.current(asset):
            return state
        raise ShowtellError(f"{asset} has not been made yet. Make it with `showtell run --select {asset}`.")

    def ancestry(self, states: list[State]) -> dict[str, State]:
        """These states and all that they were made from, by asset. The nearest state of an asset wins."""
        found, pending = {}, list(states)
        for state in pending:
            if state.record.asset not in found:
                found[state.record.asset] = state
                inputs = state.record.inputs.items()
                pending += filter(None, (self.state(asset, given.number) for asset, given in inputs))
        return found
