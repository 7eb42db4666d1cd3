"""One state of an index, in memory."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import accumulate

import faiss
import numpy as np
import pyarrow as pa

from showtell.assets.search.segments import FAISS_FILE, segments_of, videos_of
from showtell.assets.store.folder import Row
from showtell.assets.store.state import State
from showtell.assets.store.store import Store
from showtell.assets.store.vectors import read_vectors
from showtell.models.cores import usable_cores


def state_numbers(store: Store, assets: Iterable[str]) -> list[int | None]:
    """Cheap, and changes when a search has something new to read."""
    return [state.record.number if state else None for state in map(store.current, assets)]


@dataclass(frozen=True)
class Part:
    """A segment, or one loose video."""

    index: faiss.Index
    rows: pa.Table
    videos: list[str]
    firsts: np.ndarray  # [videos + 1]: the row at which each begins, and the end

    def hits(self, places: np.ndarray, scores: np.ndarray) -> pa.Table:
        numbers = self.firsts.searchsorted(places, "right") - 1
        rows = self.rows.take(places)
        own = dict(zip(rows.column_names, rows.columns, strict=True))
        videos = pa.array(self.videos).take(numbers)
        return pa.table(own | {"video": videos, "row": places - self.firsts[numbers], "score": scores})


class VectorIndex:
    """Never changes, so any number of threads may search it. Scores are inner products."""

    def __init__(self, store: Store, state: State, earlier: VectorIndex | None = None) -> None:
        """What `earlier` has already read is not read again."""
        self.store, self.state, self.videos = store, state, videos_of(state.manifest)
        members = {item: entry.facts["videos"] for item, entry in segments_of(state.manifest).items()}
        packed = {video for videos in members.values() for video in videos}
        members |= {video: [video] for video in self.videos if video not in packed}
        known = earlier.parts if earlier else {}
        self.parts: dict[tuple[str, str], Part] = {
            name: known.get(name) or self.read_part(item, videos)
            for item, videos in members.items()
            for name in [(item, state.manifest[item].key)]
        }
        self.places = {v: (part, n) for part in self.parts.values() for n, v in enumerate(part.videos)}

    def read_part(self, item: str, videos: list[str]) -> Part:
        result = self.store.result_of(self.state, item)
        if item in self.videos:
            vectors = read_vectors(result).astype(np.float32)
            index: faiss.Index = faiss.IndexFlatIP(vectors.shape[1])
            index.add(vectors)
        else:
            with result.open(FAISS_FILE) as file:
                index = faiss.read_index(faiss.PyCallbackIOReader(file.read))
        firsts = accumulate((self.videos[video].facts["vectors"] for video in videos), initial=0)
        return Part(index, result.read_table(without="vector").combine_chunks(), videos, np.array([*firsts]))

    def best(self, query: np.ndarray, count: int) -> pa.Table | None:
        """The best rows for `query` [width], best first, with their `video`, `row` within it, and `score`."""
        parts, asked = list(self.parts.values()), query[None].astype(np.float32)
        if not parts:
            return None
        # faiss gives one query only one core, and its idle threads would spin on the others.
        with ThreadPoolExecutor(usable_cores(), initializer=faiss.omp_set_num_threads, initargs=(1,)) as pool:
            found = list(
                pool.map(lambda part: part.index.search(asked, min(count, part.index.ntotal)), parts)
            )
        scores, places = (np.concatenate(half, axis=1)[0] for half in zip(*found, strict=True))
        owners = np.repeat(np.arange(len(parts)), [some.size for some, _ in found])
        best = np.argsort(-scores, kind="stable")[:count]
        hits = [
            parts[n].hits(places[own], scores[own])
            for n in np.unique(owners[best])
            for own in [best[owners[best] == n]]
        ]
        return pa.concat_tables(hits).sort_by([("score", "descending")])

    def search(self, query: np.ndarray, count: int) -> list[Row]:
        return [] if (hits := self.best(query, count)) is None else hits.to_pylist()

    def rows(self, video: str) -> pa.Table:
        """From memory, without the vectors. The video must be one of `videos`."""
        part, number = self.places[video]
        return part.rows[part.firsts[number] : part.firsts[number + 1]]

    def scores(self, video: str, query: np.ndarray) -> np.ndarray:
        """Of each of the video's rows, from memory."""
        part, number = self.places[video]
        first, end = part.firsts[number : number + 2].tolist()
        return part.index.reconstruct_n(first, end - first) @ query

    def vector(self, video: str, row: int) -> np.ndarray:
        """From memory, as packed."""
        part, number = self.places[video]
        return np.asarray(part.index.reconstruct(int(part.firsts[number] + row)))

    def vectors(self, video: str) -> np.ndarray:
        """From the store, uncompressed: float32 [rows, width]."""
        return read_vectors(self.store.result_of(self.state, video)).astype(np.float32)
