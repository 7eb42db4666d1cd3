from showtell.assets.checks.declared import FEW_SET_ASIDE
from showtell.assets.stage import Stage

videos = Stage(
    name="videos",
    group="ingest",
    description="One row for each distinct video in the folder: content id, path, duration, size and split.",
    work="videos.catalogue:catalogue",
    watches=("videos", "split", "narration.language", "grounding.annotations", "cobe.annotations"),
    scans=lambda settings: True,
    checks=(FEW_SET_ASIDE,),
    cost=(0.1, 1_000),
)
