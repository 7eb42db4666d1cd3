from itertools import batched
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from PIL import Image

from showtell.assets.cores import CORES
from showtell.assets.frames.archive import read_pictures
from showtell.assets.networks import loaded_once
from showtell.assets.stage import Outcome, Summary
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder
from showtell.assets.store.incremental import Facts
from showtell.assets.store.state import total
from showtell.assets.store.vectors import write_vectors

if TYPE_CHECKING:
    from showtell.models.batching import Batcher

GROUP, GPU_BATCH = 4, 128  # frames
BLOCK_ROWS = 256


def extract(step: Step) -> Outcome:
    model, side = step.pin(step.settings.frame_features.model), step.settings.frame_features.side

    def load() -> Batcher[Image.Image, np.ndarray]:
        from showtell.models.batching import Batcher
        from showtell.models.image_encoder import ImageEncoder

        return Batcher(ImageEncoder(model, side, step.compute).encode, step.compute, GROUP, GPU_BATCH)

    loaded = loaded_once(step, load)

    def work(video: str, result: Folder) -> Facts:
        network = loaded()
        from showtell.models.image_encoder import square

        seconds = range(step.inputs["frames"].manifest[video].facts["frames"])
        # Shrunk here, by as many cores as there are videos, so that a GPU does not wait for it.
        squares = (square(picture, side) for picture in read_pictures(step.result("frames", video), seconds))
        vectors = (vector for _, vector in network.map(step.until_stopped(squares)))
        groups = zip(batched(seconds, BLOCK_ROWS), batched(vectors, BLOCK_ROWS), strict=True)
        blocks = (({"time_s": times}, np.stack(block)) for times, block in groups)
        return {"vectors": write_vectors(result, {"time_s": pa.int32()}, blocks)}

    manifest = step.refresh(step.keys_after("frames", also=model.identity), work, threads=CORES)
    return Outcome(manifest, lambda _: Summary({"vectors": total(manifest, "vectors"), "model": model.name}))
