"""What each video's ready-made features hold. It is kept with each state, so a file is read once."""

import dataclasses
import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from showtell.assets.errors import BadFile, ShowtellError
from showtell.assets.grounding.feature_files import Source
from showtell.assets.store.folder import Folder
from showtell.assets.store.keys import digest
from showtell.assets.store.state import State

CATALOGUE = "feature_files.parquet"
SCHEMA = pa.schema(dict.fromkeys(["name", "stamp", "id", "fault"], pa.string()) | {"width": pa.int64()})


@dataclass(frozen=True)
class Inspected:
    name: str
    stamp: str = ""  # empty where there are no features
    id: str = ""  # of the content, where it is sound
    width: int = 0
    fault: str | None = None


def vectors_id(vectors: np.ndarray) -> str:
    """The same whichever kind of file the numbers came in."""
    return digest(vectors.shape, hashlib.sha256(vectors.data).hexdigest())


def failure_id(name: str) -> str:
    """A video that is set aside may have no content to be known by."""
    return digest("set aside", name)


def inspect(name: str, source: Source) -> Inspected:
    try:
        vectors = source.read()
    except BadFile as error:
        return Inspected(name, source.stamp, fault=str(error))
    return Inspected(name, source.stamp, vectors_id(vectors), vectors.shape[1])


def read_again(source: Source, seen: Inspected) -> np.ndarray:
    """Refuses features that changed since, which would be stored under another content's key."""
    vectors = source.read()
    if vectors_id(vectors) != seen.id:
        raise ShowtellError(f"The features of {seen.name} changed after they were read. Touch their file.")
    return vectors


def read_catalogue(state: State | None) -> dict[str, Inspected]:
    rows = state.folder.read_rows(CATALOGUE) if state and state.folder.has(CATALOGUE) else []
    return {row["name"]: Inspected(**row) for row in rows}


def write_catalogue(folder: Folder, catalogue: Iterable[Inspected]) -> None:
    folder.write_rows(map(dataclasses.asdict, catalogue), SCHEMA, CATALOGUE)
