"""How objects and queries are laid out, so that an inner product gives the scores of `cobe.retrieval`.

Such a score is a dot product less the object's `rivals`. So these follow the object's vector, and a query
has -1 in their place. The best of a million scores differ by less than float16 can tell, so each of the two
kinds is kept as a rounded value and its remainder.
"""

import numpy as np

from showtell.models.cobe.retrieval import rivals

WITH_BACKGROUND, WITHOUT_BACKGROUND = [-1, -1, 0, 0], [0, 0, -1, -1]


def object_rows(vectors: np.ndarray, known: np.ndarray) -> np.ndarray:
    stored = vectors.astype(np.float16).astype(np.float32)
    exact = [rivals(stored, known, background) for background in (True, False)]
    parts = [
        part for value in exact for rounded in [np.float16(value)] for part in (rounded, value - rounded)
    ]
    return np.column_stack([stored, *parts])


def query_row(words: np.ndarray, background: bool) -> np.ndarray:
    return np.append(words, WITH_BACKGROUND if background else WITHOUT_BACKGROUND).astype(np.float32)


def vector_in(row: np.ndarray) -> np.ndarray:
    return row[..., : -len(WITH_BACKGROUND)]
