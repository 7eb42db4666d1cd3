from functools import cache
from typing import TYPE_CHECKING

import pyarrow as pa

from showtell.assets.frames.archive import read_pictures
from showtell.assets.groups import in_groups
from showtell.assets.stage import Outcome, Summary
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder
from showtell.assets.store.incremental import Facts
from showtell.assets.store.state import total
from showtell.assets.store.vectors import write_vectors

if TYPE_CHECKING:
    from showtell.models.image_encoder import ImageEncoder

FRAMES_AT_ONCE = 32


def extract(step: Step) -> Outcome:
    model = step.pin(step.settings.frame_features.model)

    @cache
    @step.loading()
    def encoder() -> "ImageEncoder":
        from showtell.models.image_encoder import ImageEncoder

        return ImageEncoder(model, step.settings.frame_features.side, step.compute)

    def work(video: str, result: Folder) -> Facts:
        frames, seconds = (
            step.result("frames", video),
            range(step.inputs["frames"].manifest[video].facts["frames"]),
        )
        blocks = (
            ({"time_s": group}, encoder().encode(read_pictures(frames, group)))
            for group in in_groups(seconds, FRAMES_AT_ONCE)
        )
        return {"vectors": write_vectors(result, {"time_s": pa.int32()}, blocks)}

    manifest = step.refresh(step.keys_after("frames", also=model.identity), work)
    return Outcome(manifest, lambda _: Summary({"vectors": total(manifest, "vectors"), "model": model.name}))
