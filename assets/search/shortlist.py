"""Which videos are worth scoring in full, from the best rows of the two indexes.

The best moment need not be the best in either index alone. So each gives many rows, which are joined by time.
"""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from showtell.assets.search.ranking import mix
from showtell.assets.videos.probe import MAX_DURATION_S
from showtell.models.grounding.retriever import WINDOW_S

APART_S = 2.0 * MAX_DURATION_S  # on one clock, on which the videos follow each other


class Shortlister:
    def __init__(self, durations_s: Mapping[str, float]) -> None:
        self.videos, lengths_s = pa.array(list(durations_s), pa.string()), np.array([*durations_s.values()])
        self.windows_s = lengths_s / np.maximum(1, np.round(lengths_s / WINDOW_S))

    def columns(self, hits: pa.Table | None, *names: str) -> list[np.ndarray]:
        """Each hit's video as a number, its score and these columns. Videos that have gone are left out."""
        if hits is None:
            return [np.zeros(0, int)] * (2 + len(names))
        numbers = pc.index_in(hits["video"], self.videos)
        kept = hits.select(["score", *names]).filter(numbers.is_valid())
        return [column.to_numpy() for column in (numbers.drop_null(), *kept.columns)]

    def choose(self, spoken: pa.Table | None, shown: pa.Table | None, weight: float, count: int) -> list[str]:
        """A row that an index did not give is taken to be as good as the last that it gave."""
        speakers, said, starts_s, ends_s = self.columns(spoken, "start_s", "end_s")
        showers, seen, rows = self.columns(shown, "row")
        least_said, least_seen = (max(0, scores[-1]) if len(scores) else 0 for scores in (said, seen))
        starts_s, ends_s = starts_s + speakers * APART_S, ends_s + speakers * APART_S
        times_s, order = (rows + 0.5) * self.windows_s[showers] + showers * APART_S, np.argsort(starts_s)
        latest = np.append(order, -1)[starts_s[order].searchsorted(times_s, "right") - 1]
        latest_end_s, latest_said = (np.concatenate([column, [0]])[latest] for column in (ends_s, said))
        heard = np.where(times_s <= latest_end_s, latest_said, least_said)
        hopes = np.concatenate([mix(said, least_seen, weight), mix(heard, seen, weight)])
        best_first = np.concatenate([speakers, showers])[np.argsort(-hopes, kind="stable")]
        chosen = sorted(list(dict.fromkeys(best_first.tolist()))[:count])
        return [self.videos[number].as_py() for number in chosen]
