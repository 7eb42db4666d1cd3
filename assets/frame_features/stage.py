from showtell.assets.stage import Stage

OFF_NOTE = "Set frame_features.model to an image encoder, such as facebook/dinov2-small."

frame_features = Stage(
    name="frame_features",
    group="features",
    description="An image encoder's vector for each frame.",
    work="frame_features.extract:extract",
    needs=("frames",),
    settings=("frame_features.side",),
    watches=("frame_features.model",),
    off=lambda settings: OFF_NOTE if settings.frame_features.model == "off" else None,
    cost=(1.7, 61_000),
)
