"""Every stage, each after those that it needs."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from showtell.assets.c3d_features.stage import c3d_features
from showtell.assets.c3d_weights.stage import c3d_weights
from showtell.assets.cobe.stage import cobe_checkpoint, cobe_report, cobe_shards
from showtell.assets.detections.stage import detections
from showtell.assets.epic_detector.stage import epic_detector
from showtell.assets.errors import ShowtellError
from showtell.assets.experiment import Experiment
from showtell.assets.frame_features.stage import frame_features
from showtell.assets.frames.stage import frames
from showtell.assets.grounding.stage import grounding_checkpoint, grounding_report, grounding_shards
from showtell.assets.narration.stage import narration
from showtell.assets.narration_matches.stage import narration_matches
from showtell.assets.objects.stage import object_index
from showtell.assets.project import Project, require_project
from showtell.assets.pseudo_boxes.stage import pseudo_boxes
from showtell.assets.search.stage import moment_index, narration_index
from showtell.assets.settings.file import flatten, read_settings
from showtell.assets.stage import Stage
from showtell.assets.videos.stage import videos
from showtell.assets.word_embeddings.stage import word_embeddings

STAGES = (
    videos,
    narration,
    frames,
    c3d_weights,
    c3d_features,
    frame_features,
    epic_detector,
    narration_matches,
    detections,
    pseudo_boxes,
    word_embeddings,
    grounding_shards,
    grounding_checkpoint,
    grounding_report,
    cobe_shards,
    cobe_checkpoint,
    cobe_report,
    narration_index,
    moment_index,
    object_index,
)
TRAINING = (grounding_checkpoint, grounding_report, cobe_checkpoint, cobe_report)
MODELS = ("grounding", "cobe")
INGEST = tuple(stage for stage in STAGES if stage not in TRAINING)


def stage_named(name: str) -> Stage:
    for stage in STAGES:
        if stage.name == name:
            return stage
    raise ShowtellError(f"There is no asset {name}. There are: {', '.join(stage.name for stage in STAGES)}.")


def with_upstreams(names: Iterable[str]) -> list[Stage]:
    """These stages and all that they need, in order. With no names, every stage."""
    wanted = {stage_named(name).name for name in names} or {stage.name for stage in STAGES}
    for stage in reversed(STAGES):
        if stage.name in wanted:
            wanted.update(stage.upstreams)
    return [stage for stage in STAGES if stage.name in wanted]


def open_experiment(folder: Path, given: Mapping[str, Any]) -> Project:
    """The project, with training settings that are not saved. Keys may be dotted or nested."""
    require_project(folder)
    overrides = flatten(given)
    settings = read_settings(folder, overrides)
    open_to_change = grounding_checkpoint.settings_in(settings) | cobe_checkpoint.settings_in(settings)
    if others := sorted(overrides.keys() - open_to_change.keys()):
        raise ShowtellError(
            f"An experiment can change only how the two models are trained, and not {others[0]}. "
            f"Change that with `showtell run --set {others[0]}=...`."
        )
    return Project(folder.resolve(), settings, Experiment({key: open_to_change[key] for key in overrides}))
