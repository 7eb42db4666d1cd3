from showtell.assets.checks.declared import OF_CHECKPOINTS, OF_SHARDS
from showtell.assets.stage import Stage

grounding_shards = Stage(
    name="grounding_shards",
    group="grounding",
    description="WebDataset tars by split. A sample is a video's features with all of its queries.",
    work="grounding.samples:write",
    needs=("videos", "narration", "frame_features", "c3d_features"),
    watches=("grounding.annotations", "grounding.feature_files"),
    cost=(0.01, 50_000),
    scans=lambda settings: bool(settings.grounding.feature_files),
    checks=OF_SHARDS,
)

grounding_promotion = Stage(
    name="grounding_promotion",
    group="grounding",
    description="The checkpoint's scores on val, and which checkpoint is the best so far.",
    work="grounding.report:review",
    needs=("grounding_checkpoint",),
    per_video=False,
)

grounding_checkpoint = Stage(
    name="grounding_checkpoint",
    group="grounding",
    description="The model that finds the moment a sentence describes, trained from the shards alone.",
    work="grounding.fit:fit",
    needs=("grounding_shards",),
    code_version=2,
    settings=tuple(
        f"grounding.{key}" for key in ("model", "features", "min_queries", "min_steps", "training")
    ),
    watches=tuple(f"grounding.{key}" for key in ("text_model", "pyramid", "network", "min_crop")),
    per_video=False,
    cost=(4.1, 560_000),
    checks=OF_CHECKPOINTS,
    review=grounding_promotion,
)

grounding_report = Stage(
    name="grounding_report",
    group="grounding",
    description="R@n at IoU m on the test videos, beside the best fixed-position guess.",
    work="grounding.report:report",
    needs=("grounding_checkpoint", "grounding_shards"),
    code_version=2,
    per_video=False,
    cost=(0.08, 0),
)
