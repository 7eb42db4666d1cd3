"""What every grounding model offers once it is trained."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Protocol

from torch import nn

from showtell.models.checkpoints import Card
from showtell.models.grounding.metrics import score_moments
from showtell.models.grounding.queries import QueryEncoder
from showtell.models.grounding.timeline import Query, Timeline
from showtell.models.ranks import shared_out

GUESSES = 10  # for each sentence: mAP looks at the first ten


class Grounder(Protocol):
    card: Card
    encoder: QueryEncoder

    @property
    def network(self) -> nn.Module: ...

    def ground(self, timeline: Timeline, sentences: Sequence[str]) -> list[list[list[float]]]:
        """For each sentence, its best (start_s, end_s, score) in this video, best first."""


def ground_all(
    grounder: Grounder, queries: Sequence[Query], timeline: Callable[[str], Timeline]
) -> list[list[list[float]]]:
    by_video = [list(asked) for _, asked in groupby(queries, key=lambda query: query.video)]
    found = shared_out(
        lambda asked: grounder.ground(timeline(asked[0].video), [query.sentence for query in asked]), by_video
    )
    return [spans for answers in found for spans in answers]


def validation_score(
    grounder: Grounder, queries: Sequence[Query], timeline: Callable[[str], Timeline]
) -> float | None:
    """mIoU, which is steadier than recall on few queries."""
    if not queries:
        return None
    return score_moments(ground_all(grounder, queries, timeline), [query.spans for query in queries])["mIoU"]
