"""Scores COBE checkpoints on one split."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from showtell.assets.cobe.dataset import CobeData
from showtell.assets.cobe.examples import write_examples
from showtell.assets.cobe.fit import MOST_VAL_FRAMES
from showtell.assets.judging import Scorer, load_checkpoint, rounded
from showtell.assets.shards.reader import Shards
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder
from showtell.models.cobe.metrics import (
    count_tuples,
    fixed_boxes,
    found_nouns,
    guessed_contexts,
    judged_boxes,
    random_contexts,
    true_boxes,
    true_nouns,
    tuples_to_score,
)
from showtell.models.detectors.boxes import Boxes
from showtell.models.detectors.metrics import Ranking, rank_boxes, weighted_map

if TYPE_CHECKING:
    from showtell.models.cobe.loading import TupleDetector


class CobeJudge:
    metric = "mAP"

    def __init__(self, step: Step, shards: Shards, split: str, checkpoint: Folder) -> None:
        self.step, self.checkpoint, self.data = step, checkpoint, CobeData(shards)
        frames = self.data.frames(split)
        self.frames = frames[:: 1 + len(frames) // MOST_VAL_FRAMES] if split == "val" else frames
        ids = [self.data.sources[frame.key][0]["video_id"] for frame in self.frames]
        self.video_of = np.unique(ids, return_inverse=True)[1].tolist()

        # Any checkpoint can look for any words, so all are asked for the tuples of this one.
        self.detector = self.load(checkpoint)
        self.held_out = set(map(tuple, self.detector.card.get("held_out", ())))
        known = set(map(tuple, self.detector.card["tuples"])) | self.held_out
        self.tuples = tuples_to_score(self.frames, list(known))
        self.counts = count_tuples(self.frames)
        scored = sum(pair in self.counts for pair in self.tuples)
        self.samples = {"frames": len(self.frames), "tuples": scored, "videos": len(set(ids))}
        self.lack = (
            None if scored else f"There is no score: no {split} box has a known (noun, context) tuple."
        )

    def load(self, checkpoint: Folder) -> "TupleDetector":
        with self.step.loading():
            from showtell.models.cobe.loading import load_tuple_detector

        return load_checkpoint(self.step, checkpoint, load_tuple_detector)

    def detect(self, detector: "TupleDetector") -> list[Boxes]:
        from showtell.models.cobe.task import detect_all

        return detect_all(detector, self.step.track(self.frames, len(self.frames)), self.data, self.tuples)

    def rank(self, found: Sequence[Boxes]) -> dict[str, dict[int, Ranking]]:
        """For each metric, the rankings whose mean it is."""
        judged = judged_boxes(found, self.frames, self.tuples)
        tuples = rank_boxes(judged, true_boxes(self.frames, self.tuples), self.video_of)
        nouns = found_nouns(judged, self.tuples), true_nouns(self.frames, self.tuples)
        rankings = {self.metric: tuples, "noun mAP": rank_boxes(*nouns, self.video_of)}
        if self.held_out:
            rankings["held-out mAP"] = {i: r for i, r in tuples.items() if self.tuples[i] in self.held_out}
            rankings["seen mAP"] = {i: r for i, r in tuples.items() if self.tuples[i] not in self.held_out}
        return {metric: ranked for metric, ranked in rankings.items() if ranked}

    @cached_property
    def found(self) -> list[Boxes]:
        return self.detect(self.detector)

    @cached_property
    def rankings(self) -> dict[str, dict[int, Ranking]]:
        return self.rank(self.found)

    def scorer(self, rankings: dict[str, dict[int, Ranking]]) -> Scorer:
        return lambda weights: {metric: weighted_map(ranked, weights) for metric, ranked in rankings.items()}

    def score(self, checkpoint: Folder) -> Scorer:
        if checkpoint.path == self.checkpoint.path:
            return self.scorer(self.rankings)
        return self.scorer(self.rank(self.detect(self.load(checkpoint))))

    def baselines(self) -> dict[str, Scorer]:
        guesses = {
            "fixed box": fixed_boxes(self.data.frames("train"), self.frames, self.tuples),
            "true box, guessed context": guessed_contexts(self.frames, self.tuples),
            "found noun, random context": random_contexts(self.found, self.tuples),
        }
        return {name: self.scorer(self.rank(found)) for name, found in guesses.items()}

    def details(self, result: Folder) -> dict[str, Any]:
        once = np.ones((1, self.samples["videos"]))
        tuples = [
            {"noun": noun, "context": context, "boxes": self.counts[noun, context]}
            | {"AP": rounded(ranking.average_precision(once).item())}
            for label, ranking in self.rankings[self.metric].items()
            for noun, context in [self.tuples[label]]
        ]
        return {"tuples": tuples} | write_examples(result, self.data, self.frames, self.found, self.tuples)
