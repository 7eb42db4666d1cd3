"""Scores checkpoints of COBE and of its baselines on one set of frames."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from showtell.assets.cobe.clips import Footage
from showtell.assets.cobe.coco_files import write_coco_files
from showtell.assets.cobe.examples import write_examples
from showtell.assets.cobe.kinds import context_kinds
from showtell.assets.cobe.lessons import MOST_VAL_FRAMES
from showtell.assets.cobe.scoring import MAP, Rankings, Scoring, scorer_of
from showtell.assets.cobe.truth import Truth, truth_in_shards
from showtell.assets.judging import Scorer, load_checkpoint
from showtell.assets.shards.reader import Shards
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder
from showtell.models.cobe.metrics import (
    Frame,
    count_tuples,
    fixed_boxes,
    guessed_contexts,
    shared_tuples,
    tuples_to_score,
)
from showtell.models.detectors.boxes import Boxes

if TYPE_CHECKING:
    from showtell.models.cobe.loading import TupleDetector


class TupleJudge:
    metric = MAP

    def __init__(
        self,
        truth: Truth,
        train: Sequence[Frame],
        checkpoint: Folder,
        load: Callable[[Folder], TupleDetector],
        track: Callable[[Iterable[Any], int], Iterable[Any]],
        footage: Footage,
        shared_only: bool = False,
    ) -> None:
        """`train` is for a baseline. `shared_only` scores no tuple that the checkpoint does not know."""
        self.train, self.checkpoint, self.load, self.track = train, checkpoint, load, track
        self.detector, self.footage = load(checkpoint), footage
        held_out = set(map(tuple, self.detector.card.get("held_out", ())))
        self.known = sorted(held_out.union(map(tuple, self.detector.card["tuples"])))

        # Any checkpoint can look for any words, so all are asked for the tuples of this one.
        self.tuples = [] if shared_only or truth.derived else tuples_to_score(truth.frames, self.known)
        self.tuples = self.tuples or shared_tuples(truth.frames, self.known)
        self.truth = with_any_of(truth, set(self.tuples)) if truth.derived else truth
        self.frames = self.truth.frames
        video_of = np.unique([scene.video_id for scene in self.truth.scenes], return_inverse=True)[1]
        self.scoring = Scoring(self.frames, self.tuples, video_of.tolist(), held_out)

        counts = count_tuples(self.frames)
        if self.scoring.plain and self.frames:
            scored = {"nouns": len({noun for noun, _ in self.tuples})}
        else:
            scored = {"tuples": sum(pair in counts for pair in self.tuples)}
        self.samples = {"frames": len(self.frames)} | scored | {"videos": self.scoring.videos}
        self.lack = None if any(scored.values()) else "There is no score: no box has a known tuple."

    def detect(self, detector: TupleDetector) -> list[Boxes]:
        from showtell.models.cobe.noun_detector import CrossedDetector

        asked, scenes = detector.embed_tuples(self.tuples), self.track(self.truth.scenes, len(self.frames))
        if not (isinstance(detector, CrossedDetector) and detector.classifier.is_video):
            return [detector.detect([scene.picture()], asked)[0] for scene in scenes]
        found = []
        for scene in scenes:
            odds = detector.odds(self.footage.clip(scene, detector.classifier.frames), self.tuples)
            found.append(detector.detect_one(scene.picture(), asked, odds))
        return found

    @cached_property
    def found(self) -> list[Boxes]:
        return self.detect(self.detector)

    @cached_property
    def rankings(self) -> Rankings:
        return self.scoring.rank(self.found)

    def score(self, checkpoint: Folder) -> Scorer:
        if checkpoint.path == self.checkpoint.path:
            return scorer_of(self.rankings)
        return scorer_of(self.scoring.rank(self.detect(self.load(checkpoint))))

    def baselines(self) -> dict[str, Scorer]:
        rankings = {"fixed box": self.scoring.rank(fixed_boxes(self.train, self.frames, self.tuples))}
        if not self.scoring.plain:
            rankings["true box, guessed context"] = self.scoring.rank(
                guessed_contexts(self.frames, self.tuples)
            )
            rankings["found noun, random context"] = self.scoring.by_chance(self.found)
        return {name: scorer_of(ranked) for name, ranked in rankings.items()}

    def details(self, result: Folder) -> dict[str, Any]:
        kinds = context_kinds((scene.header for scene in self.truth.scenes), self.tuples)
        write_coco_files(result, self.truth, self.scoring, kinds, self.found)
        rows = self.scoring.by_tuple(self.rankings, kinds)
        # The paper compares with a classifier only on the tuples that it has a label for.
        if labels := self.detector.card.get("label_words"):
            known = {word for words in labels for word in words}
            rows = [row | {"has label": row["context"] in known} for row in rows]
        examples = write_examples(result, self.truth, self.scoring, self.found)
        return {"by_kind": self.scoring.by_kind(self.rankings, kinds), "tuples": rows} | examples


class CobeJudge(TupleJudge):
    """On one split of a project's own shards."""

    def __init__(self, step: Step, shards: Shards, split: str, checkpoint: Folder) -> None:
        truth = truth_in_shards(shards, split)
        if split == "val":
            truth = truth.only(truth.scenes[:: 1 + len(truth.scenes) // MOST_VAL_FRAMES])
        train = truth_in_shards(shards, "train").frames
        footage = Footage(step.project, list(step.inputs.values()))
        super().__init__(truth, train, checkpoint, partial(load_detector, step), step.track, footage)
        if self.lack:
            self.lack = f"There is no score: no {split} box has a known (noun, context) tuple."


def load_detector(step: Step, checkpoint: Folder) -> TupleDetector:
    with step.loading():
        from showtell.models.cobe.loading import load_tuple_detector

    return load_checkpoint(step, checkpoint, load_tuple_detector)


def with_any_of(truth: Truth, tuples: set[tuple[str, str]]) -> Truth:
    """As the paper scores EPIC-KITCHENS. Between actions, an object's context is unknown and not absent."""
    pairs = zip(truth.scenes, truth.frames, strict=True)
    return truth.only(scene for scene, frame in pairs if not tuples.isdisjoint(count_tuples([frame])))
