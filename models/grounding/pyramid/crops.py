"""Training batches: stretches of videos, each with several of its video's queries."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from showtell.models.grounding.pyramid.options import MOST_CROP_ROWS, PyramidOptions
from showtell.models.grounding.timeline import Query, Timeline


class Batch(NamedTuple):
    rows: Tensor  # [crops, rows, width]
    present: Tensor  # [crops, rows]
    crops: Tensor  # [queries]: the crop that each is asked of
    queries: Tensor  # [queries]: places in the training set
    spans: Tensor  # [queries, spans, 2], in rows and cut to the crop: of no length if outside it


def longest_moment_s(queries: Sequence[Query]) -> float:
    return max(end_s - start_s for query in queries for start_s, end_s in query.spans)


class Crops:
    def __init__(
        self, options: PyramidOptions, queries: Sequence[Query], timeline: Callable[[str], Timeline]
    ) -> None:
        self.options, self.queries, self.timeline = options, queries, timeline
        self.asked_of = defaultdict(list)  # by video, the places of its queries
        self.spans_s = np.zeros((len(queries), max(len(query.spans) for query in queries), 2))
        for place, query in enumerate(queries):
            self.asked_of[query.video].append(place)
            self.spans_s[place, : len(query.spans)] = query.spans

    def batch(self, anchors: list[int], rng: np.random.Generator) -> Batch:
        """A crop for each of these queries. A long moment lengthens them all, so that it is seen whole."""
        longest = longest_moment_s([self.queries[anchor] for anchor in anchors]) / self.options.step_s
        length = min(max(self.options.crop_rows, math.ceil(2 * longest)), MOST_CROP_ROWS)
        rows, queries, spans = zip(*(self.crop(anchor, length, rng) for anchor in anchors), strict=True)
        return Batch(
            pad_sequence(list(rows), batch_first=True),
            pad_sequence([torch.ones(len(crop), dtype=torch.bool) for crop in rows], batch_first=True),
            torch.repeat_interleave(torch.tensor([len(asked) for asked in queries])),
            torch.cat(queries),
            torch.cat(spans).float(),
        )

    def crop(self, anchor: int, length: int, rng: np.random.Generator) -> tuple[Tensor, Tensor, Tensor]:
        """The rows of a random stretch around a moment of the anchor, some queries, and their spans."""
        query = self.queries[anchor]
        timeline = self.timeline(query.video)
        cuts_s = timeline.even_cuts(self.options.step_s)
        total, row_s = len(cuts_s) - 1, cuts_s[1]
        length = min(length, total)
        start, end = rng.choice(np.divide(query.spans, row_s))
        earliest, latest = np.clip(sorted([math.ceil(end) - length, math.floor(start)]), 0, total - length)
        first = rng.integers(earliest, latest + 1)
        rows = timeline.means(cuts_s[first : first + length + 1])

        places = rng.permutation(self.asked_of[query.video])
        spans = (self.spans_s[places] / row_s - first).clip(0, length)
        # The anchor, then queries with a moment in the crop. Any room left goes to those with none, which
        # teach the model to pass over the rest of a long video.
        chosen = np.lexsort([~np.diff(spans).any((1, 2)), places != anchor])[: self.options.crop_queries]
        return torch.from_numpy(rows), torch.from_numpy(places[chosen]), torch.from_numpy(spans[chosen])
