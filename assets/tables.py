"""A stage's rows, each named by its video's path."""

from collections.abc import Iterator

from showtell.assets.errors import ShowtellError
from showtell.assets.grounding.feature_catalogue import failure_id, read_catalogue
from showtell.assets.store.folder import Row
from showtell.assets.store.state import State
from showtell.assets.store.store import Store
from showtell.assets.videos.library import ids_by_path, read_library

PER_VIDEO = ("narration", "frames", "c3d_features", "narration_matches", "detections", "pseudo_boxes")
TABLES = ("videos", *PER_VIDEO, "failures")


def failures_of(store: Store, state: State) -> list[Row]:
    reasons = {item: state.reasons[item] for item in state.set_aside}
    if not reasons:
        return []
    ready_made = {name: failure_id(name) for name in read_catalogue(state)}
    ids = ready_made or ids_by_path(store.ancestry([state])["videos"])
    stage = state.record.asset
    return [
        {"video": path, "stage": stage, "reason": reasons[item]}
        for path, item in ids.items()
        if item in reasons
    ]


def all_failures(store: Store) -> list[Row]:
    states = filter(None, map(store.current, (store.root / "states").names()))
    return [row for state in states for row in failures_of(store, state)]


def library_state(store: Store) -> State:
    state = store.require("videos")
    if state.record.off:
        raise ShowtellError(f"There are no videos. {state.record.off}")
    return state


def rows_by_video(store: Store, name: str) -> Iterator[tuple[str, str, list[Row]]]:
    """Id, path and rows, for each video that is in the library now."""
    state = store.require(name)
    for video, entry in read_library(library_state(store)).items():
        if video in state.finished:
            yield video, entry.file.path, store.result_of(state, video).read_rows()


def table(store: Store, name: str) -> Iterator[Row]:
    if name == "videos":
        yield from library_state(store).folder.read_rows()
    elif name == "failures":
        yield from all_failures(store)
    elif name in PER_VIDEO:
        yield from ({"video": path, **row} for _, path, rows in rows_by_video(store, name) for row in rows)
    else:
        raise ShowtellError(f"There is no table {name}. There are: {', '.join(TABLES)}.")
