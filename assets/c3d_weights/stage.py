from showtell.assets.stage import Stage

OFF_NOTE = "Set c3d.weights to sports1m, to a file or to train."

c3d_weights = Stage(
    name="c3d_weights",
    group="features",
    description="C3D's weights: published, from a file, or trained on labelled clips and then pinned.",
    work="c3d_weights.obtain:obtain",
    needs=("videos",),
    watches=("c3d",),
    off=lambda settings: OFF_NOTE if settings.c3d.weights == "off" else None,
    per_video=False,
    pinned=True,
)
