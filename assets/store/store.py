import json
from collections.abc import Iterator

import pyarrow as pa
import pydantic

from showtell.assets.errors import Damaged, ShowtellError
from showtell.assets.store.addresses import open_address, without_secrets
from showtell.assets.store.checked import Checked
from showtell.assets.store.folder import MARKER, Folder
from showtell.assets.store.state import MANIFEST, WHOLE, Input, Record, State

FORMAT_VERSION = 1
MAX_VERIFIED = 200_000  # results that one run remembers as whole


class Ancestry(dict[str, State]):
    def __missing__(self, asset: str) -> State:
        raise Damaged(
            f"The record of {asset} that this was made from is damaged. Bring every asset up to date."
        )


class Store:
    """docs/store.md shows the layout."""

    def __init__(self, url: str) -> None:
        self.root, self.name = Folder(*open_address(url, "store.url")), without_secrets(url)
        try:
            # Not by its seal, which a newer format may make in another way.
            version = self.root.read_json(f"format/{MARKER}")["version"]
        except FileNotFoundError, json.JSONDecodeError, UnicodeDecodeError, KeyError:
            version = FORMAT_VERSION
        except Exception as error:  # the first request to a server, whose client has errors of its own
            raise ShowtellError(f"Cannot open the store at {self.name}: {error}") from error
        if version > FORMAT_VERSION:
            raise ShowtellError(f"The store at {self.name} has format {version}. Upgrade showtell.")
        self.opened: dict[str, State] = {}  # by path: a finished state never changes
        self.verified: set[str] = set()
        self.only: frozenset[str] | None = None  # for the states that are opened from then on

    def prepare(self) -> None:
        if not (self.root / "format").marker():
            try:
                (self.root / "format").finish({"version": FORMAT_VERSION})
            except (FileNotFoundError, PermissionError) as error:  # such as a bucket that is not there
                raise ShowtellError(f"Cannot write to the store at {self.name}: {error}") from error

    def release(self) -> None:
        """Between stages: the manifests of a large library do not all fit in memory."""
        for state in self.opened.values():
            state.release()

    def result_path(self, stage: str, key: str) -> str:
        # Two levels of fan-out keep each folder small at millions of videos.
        return f"results/{stage}/{key[:2]}/{key[2:4]}/{key}"

    def result(self, stage: str, key: str) -> Folder:
        return self.root / self.result_path(stage, key)

    def saves(self, stage: str, key: str) -> Folder:
        """Where a training keeps what it needs to resume, until the result with this key is finished."""
        return self.root / f"saves/{stage}/{key}"

    def result_of(self, state: State, item: str = WHOLE) -> Folder:
        """For reading. Nothing is made from a damaged result."""
        asset = state.record.asset
        folder = self.result(asset, state.manifest[item].key)
        if folder.path not in self.verified and not folder.intact():
            Checked(self.root, asset, state.record.experiment).forget()  # so that the next run looks closely
            raise Damaged(f"{folder.path} is damaged. `showtell run --select {asset}` rebuilds it.")
        if len(self.verified) >= MAX_VERIFIED:
            self.verified.clear()
        self.verified.add(folder.path)
        return folder

    def locate(self, folder: Folder) -> str:
        """A path that stays true when the store moves."""
        return folder.path.removeprefix(f"{self.root.path}/")

    def line(self, asset: str, experiment: str = "") -> Folder:
        """The folder of an asset's states."""
        return self.root / (f"experiments/{experiment}/{asset}" if experiment else f"states/{asset}")

    def experiments(self) -> list[str]:
        return (self.root / "experiments").names()

    def state(self, asset: str, number: int, experiment: str = "") -> State | None:
        """None if it is unfinished, damaged or collected."""
        folder = self.line(asset, experiment).numbered(number)
        if folder.path not in self.opened and (marker := folder.intact()):
            try:
                state = State(folder, Record(**marker), self.only)
                if "checksums" not in marker:  # from 0.1.0, so only reading it can tell
                    folder.read_table(MANIFEST)
            except pydantic.ValidationError, pa.ArrowInvalid, FileNotFoundError:
                return None
            self.opened[folder.path] = state
        return self.opened.get(folder.path)

    def follow(self, asset: str, given: Input) -> State | None:
        return self.state(asset, given.number, given.experiment)

    def history(self, asset: str, experiment: str = "") -> Iterator[State]:
        """Newest first."""
        numbers = reversed(self.line(asset, experiment).numbers())
        return filter(None, (self.state(asset, number, experiment) for number in numbers))

    def current(self, asset: str, experiment: str = "") -> State | None:
        return next(self.history(asset, experiment), None)

    def require(self, asset: str, experiment: str = "") -> State:
        if state := self.current(asset, experiment):
            return state
        if experiment:
            raise ShowtellError(
                f"This experiment has no {asset} yet. Materialize that with the same settings."
            )
        raise ShowtellError(f"{asset} has not been made yet. Make it with `showtell run --select {asset}`.")

    def ancestry(self, states: list[State]) -> Ancestry:
        """These states and all that they were made from, by asset. The nearest state of an asset wins."""
        found, pending = Ancestry(), list(states)
        for state in pending:
            if state.record.asset not in found:
                found[state.record.asset] = state
                pending += filter(None, (self.follow(*given) for given in state.record.inputs.items()))
        return found
