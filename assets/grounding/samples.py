"""Grounding samples: a video's features at full time resolution, with its queries."""

from functools import partial
from typing import Any

import numpy as np

from showtell.assets.annotations.moment_file import Moment, MomentFile
from showtell.assets.errors import ShowtellError
from showtell.assets.narration.extract import read_sentences
from showtell.assets.shards.writer import Part, Sample, update_shards
from showtell.assets.stage import Outcome
from showtell.assets.step import Step
from showtell.assets.store.ledger import SPLITS
from showtell.assets.store.vectors import read_vectors
from showtell.assets.supervision import moment_annotations

FEATURES = ("frame_features", "c3d_features")
NARRATION_TRUTH = "narration: each sentence, and the time that it is spoken"
ANNOTATION_TRUTH = "the moments in grounding.annotations"
MIN_WORDS, MIN_SPAN_S = 2, 0.2  # "Okay." describes no moment


def spoken_moments(step: Step, video: str) -> list[Moment]:
    found = MomentFile()
    for words in read_sentences(step.result("narration", video)):
        if len(words) >= MIN_WORDS and words[-1].end_s - words[0].start_s >= MIN_SPAN_S:
            text, span = " ".join(word.text for word in words), (words[0].start_s, words[-1].end_s)
            found.add(video, text, [span], step.videos[video].info.duration_s)
    return found.moments


def samples_of(step: Step, video: str, kinds: list[str], labelled: list[Moment] | None) -> list[Sample]:
    moments = spoken_moments(step, video) if labelled is None else labelled
    queries = [{"sentence": moment.sentence, "spans": moment.spans} for moment in moments]
    sample: Sample = {
        "json": {"video_id": video, "duration_s": step.videos[video].info.duration_s, "queries": queries}
    }
    for kind in kinds if queries else []:
        result = step.result(kind, video)
        # A frame has one time and a clip has two. The mean is the middle of either.
        sample[f"{kind}.times.npy"] = np.array(
            [list(row.values()) for row in result.read_rows()], float
        ).mean(1)
        sample[f"{kind}.npy"] = read_vectors(result)
    return [sample] if queries else []


def feature_recipes(step: Step, kinds: list[str]) -> dict[str, Any]:
    """All that it takes to compute the same features for another video."""
    records = {kind: step.inputs[kind].record for kind in kinds}
    recipes = {
        kind: {"settings": record.settings, "models": record.models} for kind, record in records.items()
    }
    if "c3d_features" in kinds:
        weights = step.store.ancestry([step.inputs["c3d_features"]])["c3d_weights"].record
        recipes["c3d_features"]["models"] = {weights.location: weights.version}
    return recipes


def write(step: Step) -> Outcome:
    kinds = [kind for kind in FEATURES if not step.inputs[kind].record.off]
    if not kinds:
        raise ShowtellError("Grounding needs video features: set frame_features.model or c3d.weights.")
    annotations = moment_annotations(step.project, step.settings.grounding.annotations, step.usable_ids())
    narration, parts = step.inputs["narration"].finished, {}

    for video, features_key in step.keys_after(*kinds).items():
        split, labelled = step.videos[video].split, None
        if split in annotations.covers:
            fitted = MomentFile()  # to the video as it really is, which the files may not know
            for moment in annotations.by_video.get(video, []):
                fitted.add(video, moment.sentence, moment.spans, step.videos[video].info.duration_s)
            annotations.dropped += fitted.dropped
            annotations.clamped += fitted.clamped
            annotations.by_video[video] = labelled = fitted.moments
        elif video not in narration:
            continue
        key = step.key(features_key, split, narration[video].key if labelled is None else labelled)
        parts[video] = Part(
            key, step.videos[video].file.path, split, partial(samples_of, step, video, kinds, labelled)
        )

    truth = {split: ANNOTATION_TRUTH if split in annotations.covers else NARRATION_TRUTH for split in SPLITS}
    return update_shards(
        step, parts, {"features": feature_recipes(step, kinds), "truth": truth}, annotations.summary()
    )
