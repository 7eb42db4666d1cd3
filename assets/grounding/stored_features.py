"""A video's features, from the result of frame_features or c3d_features."""

from bisect import bisect_right
from math import inf

import numpy as np
import pyarrow.parquet as pq

from showtell.assets.store.folder import ROWS, Folder
from showtell.models.grounding.timeline import Features


def read_features(result: Folder, start_s: float = 0.0, end_s: float = inf) -> Features:
    """The rows between these times, in float16. Little else is read."""
    with result.open(ROWS) as file:
        parquet = pq.ParquetFile(file, pre_buffer=False)
        groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
        firsts_s = [group.column(0).statistics.min for group in groups]
        wanted = range(max(0, bisect_right(firsts_s, start_s) - 1), max(1, bisect_right(firsts_s, end_s)))
        table = parquet.read_row_groups(wanted, use_threads=False)
    *times, vectors = (column.combine_chunks() for column in table.columns)
    times_s = np.array(times, float).mean(0)  # a frame has one time and a clip has two: the middle of either
    return Features(times_s, vectors.flatten().to_numpy().reshape(len(table), -1)).between(start_s, end_s)
