"""Grounding samples: a video's features at full time resolution, with its queries."""

import dataclasses
from collections.abc import Mapping
from functools import partial
from typing import Any

from showtell.assets.annotations.moment_file import Moment, MomentFile
from showtell.assets.errors import BadFile, ShowtellError
from showtell.assets.grounding.feature_catalogue import (
    failure_id,
    read_again,
    read_catalogue,
    write_catalogue,
)
from showtell.assets.grounding.feature_files import Source, open_features
from showtell.assets.grounding.feature_videos import FeatureVideo, FeatureVideos
from showtell.assets.grounding.stored_features import read_features
from showtell.assets.narration.extract import read_sentences
from showtell.assets.shards.writer import Part, Sample, update_shards
from showtell.assets.stage import Outcome, Summary
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder
from showtell.assets.store.ledger import SPLITS
from showtell.assets.supervision import moment_annotations
from showtell.models.grounding.timeline import Features

FEATURES = ("frame_features", "c3d_features")
FEATURE_FILES = "feature_files"  # the one kind of a project with ready-made features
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


def header(video: str, duration_s: float, moments: list[Moment]) -> dict[str, Any]:
    queries = [{"sentence": moment.sentence, "spans": moment.spans} for moment in moments]
    return {"video_id": video, "duration_s": duration_s, "queries": queries}


def samples_of(step: Step, video: str, kinds: list[str], labelled: list[Moment] | None) -> list[Sample]:
    moments = spoken_moments(step, video) if labelled is None else labelled
    sample: Sample = {"json": header(video, step.videos[video].info.duration_s, moments)}
    for kind in kinds if moments else []:
        features = read_features(step.result(kind, video))
        sample |= {f"{kind}.times.npy": features.times_s, f"{kind}.npy": features.vectors}
    return [sample] if moments else []


def ready_made_samples(video: FeatureVideo, source: Source) -> list[Sample]:
    vectors = read_again(source, video.features)
    sample = {
        "json": header(video.features.id, video.duration_s, video.moments),
        f"{FEATURE_FILES}.times.npy": Features.evenly(vectors, video.duration_s).times_s,
        f"{FEATURE_FILES}.npy": vectors,
    }
    return [sample] if video.moments else []


def set_aside(reason: str) -> list[Sample]:
    raise BadFile(reason)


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
    if location := step.settings.grounding.feature_files:
        with open_features(step.project.path(location)) as sources:
            return write_from_feature_files(step, sources)
    return write_from_videos(step)


def write_from_feature_files(step: Step, sources: Mapping[str, Source]) -> Outcome:
    videos, parts = FeatureVideos(step, sources), {}
    for item, video in videos.usable.items():
        key, name = step.key(item, video.split, video.duration_s, video.moments), video.features.name
        parts[item] = Part(key, name, video.split, partial(ready_made_samples, video, sources[name]))
    for name, reason in videos.set_aside.items():  # these write no sample, so any split will do
        parts[failure_id(name)] = Part(step.key(name, reason), name, "train", partial(set_aside, reason))
    recipes, truth = {FEATURE_FILES: {"width": videos.width}}, dict.fromkeys(SPLITS, ANNOTATION_TRUTH)
    outcome = update_shards(step, parts, {"features": recipes, "truth": truth}, videos.summary())

    def summarize(state: Folder) -> Summary:
        write_catalogue(state, videos.catalogue.values())
        return outcome.summarize(state)

    changed = outcome.changed or videos.catalogue != read_catalogue(step.previous)
    return dataclasses.replace(outcome, summarize=summarize, changed=changed)


def write_from_videos(step: Step) -> Outcome:
    kinds = [kind for kind in FEATURES if not step.inputs[kind].record.off]
    if not kinds:
        raise ShowtellError("Grounding needs video features: set frame_features.model or c3d.weights.")
    annotations = moment_annotations(step.project, step.settings.grounding.annotations, step.usable_ids())
    narration, parts = step.inputs["narration"].finished, {}

    for video, features_key in step.keys_after(*kinds).items():
        split, labelled = step.videos[video].split, None
        if split in annotations.covers:
            labelled = annotations.fit(video, step.videos[video].info.duration_s)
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
