"""Scores grounding checkpoints on one split."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from showtell.assets.grounding.dataset import GroundingData
from showtell.assets.grounding.examples import write_examples
from showtell.assets.judging import Incomparable, Scorer, load_checkpoint, rounded
from showtell.assets.shards.reader import Shards
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder, Row
from showtell.models.grounding.metrics import Spans, fixed_guesses, overlaps, query_scores

PREDICTIONS = "predictions.json"
# Each with its upper end in seconds. QVHighlights also divides at 10 and 30.
LENGTHS = {"up to 2 s": 2, "2 to 5 s": 5, "5 to 10 s": 10, "10 to 30 s": 30, "over 30 s": np.inf}


def essence(recipe: dict[str, Any]) -> dict[str, Any]:
    """What determines a feature's values. A model counts by its content, not by its name or path."""
    models, settings = recipe.get("models", {}), recipe.get("settings", {})
    unnamed = {key: value for key, value in settings.items() if value not in list(models)}
    return recipe | {"models": sorted(models.values()), "settings": unnamed}


class GroundingJudge:
    metric = "mIoU"

    def __init__(self, step: Step, shards: Shards, split: str, checkpoint: Folder) -> None:
        self.step, self.shards, self.checkpoint = step, shards, checkpoint
        self.data = GroundingData(shards, kinds=())  # for the queries: each checkpoint names its features
        self.queries = self.data.queries(split)
        self.truths = [query.spans for query in self.queries]
        videos, self.video_of = np.unique([query.video for query in self.queries], return_inverse=True)
        self.samples = {"queries": len(self.queries), "videos": len(videos)}
        self.lack = (
            None if self.queries else f"There is no score, since no {split} video has a sentence to look for."
        )

    def ground(self, checkpoint: Folder) -> Sequence[Spans]:
        with self.step.loading():
            from showtell.models.grounding.grounder import ground_all
            from showtell.models.grounding.loading import load_grounder

        grounder = load_checkpoint(self.step, checkpoint, load_grounder)
        held = self.shards.about["features"]
        for kind, recipe in grounder.card["features"].items():
            if kind not in held:
                raise Incomparable(f"The checkpoint reads {kind}, which the shards no longer hold.")
            if essence(recipe) != essence(held[kind]):
                raise Incomparable(f"The checkpoint was trained on other {kind} than the shards hold now.")
        return ground_all(
            grounder, self.queries, GroundingData(self.shards, grounder.card["features"]).timeline
        )

    @cached_property
    def guesses(self) -> Sequence[Spans]:
        return self.ground(self.checkpoint)

    def scorer(self, guesses: Sequence[Spans]) -> Scorer:
        counts = np.bincount(self.video_of)
        scores = query_scores(guesses, self.truths).items()
        totals = {name: np.bincount(self.video_of, values) for name, values in scores}
        return lambda weights: {name: weights @ total / (weights @ counts) for name, total in totals.items()}

    def score(self, checkpoint: Folder) -> Scorer:
        return self.scorer(
            self.guesses if checkpoint.path == self.checkpoint.path else self.ground(checkpoint)
        )

    def baselines(self) -> dict[str, Scorer]:
        shares = [
            np.divide(query.spans[0], query.duration_s).tolist() for query in self.data.queries("train")
        ]
        fixed = np.array(fixed_guesses(shares))
        return {
            "fixed position": self.scorer([(fixed * query.duration_s).tolist() for query in self.queries])
        }

    def by_length(self) -> list[Row]:
        """A query with several true moments counts by their mean length."""
        lengths_s = [np.mean([end - start for start, end in spans]) for spans in self.truths]
        # Rounded, so that 8.3 - 3.3 is not over 5.
        places = np.searchsorted(list(LENGTHS.values()), np.round(lengths_s, 3))
        scores = query_scores(self.guesses, self.truths)
        return [
            {"length": length, "queries": int(within.sum())}
            | {name: rounded(np.mean(values, where=within)) for name, values in scores.items()}
            for place, length in enumerate(LENGTHS)
            if (within := places == place).any()
        ]

    def details(self, result: Folder) -> dict[str, Any]:
        predictions: list[Row] = [
            {
                "video": self.data.rows[query.video]["video"],
                "sentence": query.sentence,
                "duration_s": query.duration_s,
                "truth": query.spans,
                "guesses": np.round(spans, 3).tolist(),
                "iou": round(float(overlaps(spans[:1], query.spans).max(initial=0)), 3),
            }
            for query, spans in zip(self.queries, self.guesses, strict=True)
        ]
        result.write_json(PREDICTIONS, predictions)
        store, videos = self.step.store, [query.video for query in self.queries]
        frames = store.ancestry(list(self.step.inputs.values())).get("frames")
        return {"by_length": self.by_length()} | write_examples(result, predictions, videos, store, frames)
