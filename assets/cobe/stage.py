from pathlib import Path

from showtell.assets.checks.declared import OF_CHECKPOINTS, OF_SHARDS
from showtell.assets.project import Project
from showtell.assets.stage import Stage
from showtell.assets.supervision import files_beside_boxes

THRESHOLDS = ("min_boxes", "min_class_boxes", "min_tuple_boxes")
SHOTS = ("shots", "shot_steps", "shot_learning_rate")


def labelled_files(project: Project) -> dict[str, Path]:
    epic = project.settings.epic
    files = {"epic.boxes": epic.boxes, "epic.nouns": epic.nouns}
    is_read = project.settings.cobe.labelled != "off"
    return {key: project.path(file) for key, file in files.items() if file and is_read}


cobe_shards = Stage(
    name="cobe_shards",
    group="cobe",
    description="WebDataset tars by split. A sample is a frame with its boxes and their words' vectors.",
    work="cobe.samples:write",
    needs=("videos", "frames", "narration_matches", "detections", "pseudo_boxes", "word_embeddings"),
    watches=("cobe.annotations", "epic.nouns"),
    code_version=2,
    cost=(0.01, 70_000),
    finds=files_beside_boxes,
    checks=OF_SHARDS,
)

cobe_promotion = Stage(
    name="cobe_promotion",
    group="cobe",
    description="The checkpoint's scores on val, and which checkpoint is the best so far.",
    work="cobe.report:review",
    needs=("cobe_checkpoint",),
    code_version=2,
    per_video=False,
)

cobe_checkpoint = Stage(
    name="cobe_checkpoint",
    group="cobe",
    description="The detector of objects with their state and context, trained from the shards alone.",
    work="cobe.fit:fit",
    needs=("cobe_shards",),
    settings=tuple(
        f"cobe.{key}" for key in (*THRESHOLDS, "unnamed", "model", "held_out", "network", "head", "training")
    ),
    # Not in every key, so that experiments which go on from the same training share it.
    watches=tuple(f"cobe.{key}" for key in ("embed_with", "classifier", "labelled", *SHOTS)),
    finds=labelled_files,
    code_version=2,
    per_video=False,
    checks=OF_CHECKPOINTS,
    review=cobe_promotion,
)

cobe_report = Stage(
    name="cobe_report",
    group="cobe",
    description="mAP at IoU 0.5 over (noun, context) tuples on the test videos, beside three baselines.",
    work="cobe.report:report",
    needs=("cobe_checkpoint", "cobe_shards"),
    code_version=2,
    per_video=False,
)
