from showtell.assets.c3d_weights.stage import c3d_weights
from showtell.assets.stage import Stage

c3d_features = Stage(
    name="c3d_features",
    group="features",
    description="C3D's fc6 for each 16-frame clip, with the clip's times.",
    work="c3d_features.extract:extract",
    needs=("videos", "c3d_weights"),
    settings=("c3d.fps", "c3d.stride"),
    off=c3d_weights.off,
    cost=(7.8, 440_000),
)
