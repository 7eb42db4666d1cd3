from showtell.assets.stage import Stage

frames = Stage(
    name="frames",
    group="ingest",
    description="The picture on screen at each second, as JPEGs in one archive for each video.",
    work="frames.sample:sample",
    needs=("videos",),
    settings=("frames",),
    cost=(0.7, 1_500_000),
)
