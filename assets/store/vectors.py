"""Rows that carry a feature vector each, kept in float16."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pyarrow as pa

from showtell.assets.store.folder import Folder

Block = tuple[Mapping[str, Sequence[float]], np.ndarray]  # columns, and their vectors [rows, width]


def write_vectors(folder: Folder, columns: Mapping[str, pa.DataType], blocks: Iterable[Block]) -> int:
    schema = pa.schema({**columns, "vector": pa.list_(pa.float16())})
    tables = (pa.table({**given, "vector": as_lists(vectors)}, schema) for given, vectors in blocks)
    return folder.write_tables(tables, schema)


def as_lists(vectors: np.ndarray) -> pa.ListArray:
    starts = np.arange(len(vectors) + 1) * vectors.shape[1]
    return pa.ListArray.from_arrays(starts, vectors.astype(np.float16).ravel())


def read_vectors(folder: Folder) -> np.ndarray:
    """[rows, width]"""
    vectors = folder.read_table()["vector"].combine_chunks()
    return vectors.flatten().to_numpy().reshape(len(vectors), -1 if len(vectors) else 0)
