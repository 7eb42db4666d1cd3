"""An asset's past results, and the names by which users pick one."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby, takewhile

from showtell.assets.errors import Damaged, ShowtellError
from showtell.assets.report_summary import REPORT
from showtell.assets.store.folder import Row
from showtell.assets.store.state import State
from showtell.assets.store.store import Store


def runs_of(store: Store, asset: str, experiment: str = "") -> list[list[State]]:
    """Oldest first, each result with the states that held it. A rename adds a state, but no result."""
    states = [state for state in store.history(asset, experiment) if not state.record.off][::-1]
    return [list(same) for _, same in groupby(states, key=lambda state: state.record.version)]


def name_of(state: State) -> str:
    return "/".join(filter(None, [state.record.experiment, str(state.record.number)]))


def state_at(store: Store, asset: str, name: str | None) -> State:
    """`name` is a number, an experiment, or both as in x1a2b3c4/2. Without it, the current state."""
    if name is None:
        return store.require(asset)
    experiment, _, number = ("", "", name) if name.isdecimal() else name.partition("/")
    if not experiment or experiment in store.experiments():
        found = store.state(asset, int(number), experiment) if number.isdecimal() else None
        if state := found if number else experiment and store.current(asset, experiment):
            return state
    raise ShowtellError(
        f"{asset} has no result {name}. `showtell history {asset}` lists those that are kept."
    )


def earlier_than(store: Store, state: State) -> Iterator[State]:
    record = state.record
    line = store.history(record.asset, record.experiment)
    return (other for other in line if other.record.number < record.number and not other.record.off)


def state_before(store: Store, state: State) -> State | None:
    """The last state with another result."""
    return next((s for s in earlier_than(store, state) if s.record.version != state.record.version), None)


def scores_in(store: Store, state: State) -> dict[str, float]:
    is_report = state.record.asset.endswith("_report")
    return store.result_of(state).read_json(REPORT)["test"] if is_report else {}


def describe_result(store: Store, state: State) -> Row:
    record = state.record
    *_, first = (
        state,
        *takewhile(lambda other: other.record.version == record.version, earlier_than(store, state)),
    )
    described = {"asset": record.asset, "name": name_of(first), "time": first.record.provenance["time"]}
    return described | {
        "version": record.version,
        "experiment": record.overrides,
        "test": scores_in(store, state),
    }


def history_of(store: Store, asset: str) -> list[Row]:
    rows = []
    for first, *_ in (run for line in ["", *store.experiments()] for run in runs_of(store, asset, line)):
        with suppress(Damaged):  # an old result cannot be rebuilt, and must not hide the others
            rows.append(describe_result(store, first))
    return sorted(rows, key=lambda row: row["time"])
