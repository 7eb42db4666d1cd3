"""The `object_index` asset: the promoted checkpoint on every frame."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from PIL import Image

from showtell.assets.cobe.origin import ASSET as CHECKPOINT
from showtell.assets.frames.archive import read_pictures
from showtell.assets.networks import loaded_once
from showtell.assets.objects.checkpoint import origin_of, why_not_indexable
from showtell.assets.objects.finder import ObjectFinder
from showtell.assets.objects.rows import object_rows
from showtell.assets.objects.sightings import Sighting, sightings_in
from showtell.assets.search.segments import Packing, refresh_index
from showtell.assets.stage import Outcome, Summary
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder
from showtell.assets.store.incremental import Facts
from showtell.assets.store.state import total
from showtell.assets.store.vectors import write_vectors
from showtell.models.cobe.retrieval import Objects, find_objects

if TYPE_CHECKING:
    from showtell.models.batching import Batcher

MIN_SCORE = 0.01
GROUP_SIDE, MOST_IN_GROUP, GPU_BATCH = 320, 8, 16
CORNERS = ("x0", "y0", "x1", "y1")
COLUMNS = dict.fromkeys(["time_s", "start_s", "end_s"], pa.int32()) | dict.fromkeys(CORNERS, pa.float32())
# Scanned whole and as stored: the error of 8 bits is larger than the gaps between the best scores.
PACKING = Packing("SQfp16")


def write_sightings(result: Folder, sightings: list[Sighting], known: np.ndarray) -> Facts:
    if not sightings:
        return {"vectors": write_vectors(result, COLUMNS, [])}
    values = [(each.best.second, each.start_s, each.end_s, *each.best.corners) for each in sightings]
    rows = object_rows(np.stack([each.best.vector for each in sightings]), known)
    columns = dict(zip(COLUMNS, zip(*values, strict=True), strict=True))
    return {"vectors": write_vectors(result, COLUMNS, [(columns, rows)])}


def build(step: Step) -> Outcome:
    if lack := why_not_indexable(step.store, step.inputs.get(CHECKPOINT)):
        return Outcome({}, lambda _: Summary({"vectors": 0}, [f"No objects are indexed. {lack}"]))

    def load() -> tuple[Batcher[Image.Image, Objects], np.ndarray]:
        from showtell.models.batching import Batcher

        finder = ObjectFinder(origin_of(step.project, step.inputs[CHECKPOINT]), step.compute)
        network = partial(find_objects, finder.detector, known=finder.known, min_score=MIN_SCORE)
        # Small pictures run faster together, and large ones would outgrow the CPU's cache.
        group = max(1, min(MOST_IN_GROUP, (GROUP_SIDE // finder.detector.shape.short_sides[-1]) ** 2))
        return Batcher(network, step.compute, group, GPU_BATCH, lambda picture: picture.size), finder.known

    loaded = loaded_once(step, load)

    def work(video: str, result: Folder) -> Facts:
        (network, known), count = loaded(), step.inputs["frames"].manifest[video].facts["frames"]
        pictures = step.until_stopped(read_pictures(step.result("frames", video), range(count)))
        frames = (objects for _, objects in network.map(pictures))
        return write_sightings(result, sightings_in(frames, known), known)

    keys = step.keys_after("frames", also=step.inputs[CHECKPOINT].record.version)
    manifest = refresh_index(step, keys, work, PACKING)
    return Outcome(manifest, lambda _: Summary({"vectors": total(manifest, "vectors")}))
