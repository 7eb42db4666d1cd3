from functools import cache
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from showtell.assets.fitting import WEIGHTS
from showtell.assets.groups import in_groups
from showtell.assets.stage import Outcome, Summary
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder
from showtell.assets.store.incremental import Facts
from showtell.assets.store.state import total
from showtell.assets.store.vectors import write_vectors
from showtell.assets.videos.decode import clips

if TYPE_CHECKING:
    from showtell.models.c3d import C3D

COLUMNS = {"start_s": pa.float64(), "end_s": pa.float64()}
CLIPS_AT_ONCE = 16


def extract(step: Step) -> Outcome:
    @cache
    @step.loading()
    def network() -> "C3D":
        from showtell.models.c3d import C3D

        return C3D.load(step.result("c3d_weights").read(WEIGHTS)).to(step.compute.device)

    def work(video: str, result: Folder) -> Facts:
        c3d, settings = network(), step.settings.c3d
        found = clips(
            step.source(video), step.videos[video].info, settings.fps, c3d.shape.side, settings.stride
        )
        blocks = (
            (
                {"start_s": [clip.start_s for clip in group], "end_s": [clip.end_s for clip in group]},
                c3d.features(np.stack([clip.pixels for clip in group]), step.compute),
            )
            for group in in_groups(found, CLIPS_AT_ONCE)
        )
        return {"clips": write_vectors(result, COLUMNS, blocks)}

    manifest = step.refresh(step.keys_after("videos", also=step.inputs["c3d_weights"].record.version), work)
    return Outcome(manifest, lambda _: Summary({"clips": total(manifest, "clips")}))
