"""From anyone's boxes to the metrics of COBE's report."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from showtell.assets.annotations.box_file import KINDS
from showtell.assets.judging import Scorer, rounded, scores_of
from showtell.assets.store.folder import Row
from showtell.models.cobe.metrics import (
    NO_CONTEXT,
    Frame,
    Lottery,
    Tuples,
    crowd_boxes,
    every_context,
    found_nouns,
    judged_boxes,
    noun_places,
    nouns_of,
    true_boxes,
    true_nouns,
)
from showtell.models.detectors.boxes import Boxes
from showtell.models.detectors.metrics import Ranking, rank_boxes, weighted_map

MAP, NOUN_MAP = "mAP", "noun mAP"

Rankings = dict[str, dict[int, Ranking]]  # for each metric, the labels whose mean it is


@dataclass(frozen=True)
class Scoring:
    frames: Sequence[Frame]
    tuples: Tuples  # found boxes are labelled with places in these. Only those with a true box have an AP
    video_of: Sequence[int]  # for each frame, numbered from 0
    held_out: Collection[tuple[str, str]]

    @cached_property
    def videos(self) -> int:
        return len(set(self.video_of))

    @cached_property
    def plain(self) -> bool:
        """Whether the truth is that of ordinary detection. Its mAP is then that of the nouns."""
        return all(f.spoken is None and not any(t.contexts for t in f.things) for f in self.frames)

    def rank(self, found: Sequence[Boxes]) -> Rankings:
        frames, tuples = self.frames, self.tuples
        judged, noun_crowds = judged_boxes(found, frames, tuples), crowd_boxes(frames, nouns_of(tuples))
        nouns = rank_boxes(
            found_nouns(judged, tuples), true_nouns(frames, tuples), self.video_of, noun_crowds
        )
        if self.plain:
            return {MAP: nouns, NOUN_MAP: nouns}
        crowds = crowd_boxes(frames, [noun for noun, _ in tuples])
        ranked = rank_boxes(judged, true_boxes(frames, tuples), self.video_of, crowds)
        return self.metrics(ranked, nouns)

    def by_chance(self, found: Sequence[Boxes]) -> Rankings:
        """The same objects, with contexts at random."""
        crossed, noun_of = self.rank(every_context(found, self.tuples)), noun_places(self.tuples)
        nouns = crossed[NOUN_MAP]
        return self.metrics({i: Lottery.of(nouns[noun_of[i]], r) for i, r in crossed[MAP].items()}, nouns)

    def metrics(self, ranked: dict[int, Ranking], nouns: dict[int, Ranking]) -> Rankings:
        rankings, tuples = {MAP: ranked, NOUN_MAP: nouns}, self.tuples
        if self.held_out:
            rankings["held-out mAP"] = {i: r for i, r in ranked.items() if tuples[i] in self.held_out}
            rankings["seen mAP"] = {i: r for i, r in ranked.items() if tuples[i] not in self.held_out}
        return {metric: labels for metric, labels in rankings.items() if labels}

    def by_tuple(self, rankings: Rankings, kinds: Sequence[str]) -> list[Row]:
        """Where the truth is plain, by noun."""
        if self.plain:
            names: list[Row] = [{"noun": noun, "context": NO_CONTEXT} for noun in nouns_of(self.tuples)]
        else:
            names = [
                {"noun": noun, "context": context, "kind": kind}
                | ({"held_out": (noun, context) in self.held_out} if self.held_out else {})
                for (noun, context), kind in zip(self.tuples, kinds, strict=True)
            ]
        once = np.ones((1, self.videos))
        return [
            names[label]
            | {"boxes": len(ranking.true_in), "AP": rounded(ranking.average_precision(once).item())}
            for label, ranking in rankings[MAP].items()
        ]

    def by_kind(self, rankings: Rankings, kinds: Sequence[str]) -> list[Row]:
        """Each metric of tuples, over those whose context is of one kind."""
        rows = []
        for kind in () if self.plain else KINDS:
            chosen = {
                metric: some
                for metric, labels in rankings.items()
                if metric != NOUN_MAP and (some := {i: r for i, r in labels.items() if kinds[i] == kind})
            }
            if chosen:
                counts = {
                    "tuples": len(chosen[MAP]),
                    "boxes": sum(len(r.true_in) for r in chosen[MAP].values()),
                }
                rows.append({"kind": kind} | counts | scores_of(scorer_of(chosen), self.videos))
        return rows


def scorer_of(rankings: Rankings) -> Scorer:
    return lambda weights: {metric: weighted_map(labels, weights) for metric, labels in rankings.items()}
