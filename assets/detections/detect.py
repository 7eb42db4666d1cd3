import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from PIL import Image

from showtell.assets.cores import CORES
from showtell.assets.detections.labeller import Labeller, choose_labeller
from showtell.assets.frames.archive import read_pictures
from showtell.assets.networks import loaded_once
from showtell.assets.stage import Outcome, Summary
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder, Row
from showtell.assets.store.incremental import Facts
from showtell.assets.store.keys import digest
from showtell.assets.store.state import total
from showtell.models.detectors.boxes import Boxes

if TYPE_CHECKING:
    from showtell.models.batching import Batcher

SCHEMA = pa.schema(
    {"time_s": pa.int32(), "label": pa.string(), "score": pa.float64(), "box": pa.list_(pa.float64())}
)
SECONDS = "seconds.json"  # the frames that were looked at, with or without a find
GPU_BATCH = 8


def seconds_near(time_s: float, window_s: float) -> range:
    return range(math.ceil(round(time_s - window_s, 6)), math.floor(round(time_s + window_s, 6)) + 1)


def as_rows(boxes: Boxes, labels: Mapping[int, str], second: int, size: tuple[int, int]) -> Iterator[Row]:
    """Cut to a picture of (width, height). Boxes without area or without a name are left out."""
    corners = np.clip(boxes.corners.astype(float), 0, size * 2).round(1).tolist()
    for box, label, score in zip(corners, boxes.labels.tolist(), boxes.scores.tolist(), strict=True):
        if box[0] < box[2] and box[1] < box[3] and label in labels:
            yield {"time_s": second, "label": labels[label], "score": round(score, 4), "box": box}


def load_detector(step: Step, labeller: Labeller) -> Batcher[Image.Image, Boxes]:
    from showtell.models.batching import Batcher

    network = partial(labeller.load().detect, min_score=step.settings.detector.min_score)
    # A CPU takes frames singly, or its sums would depend on which ones an earlier run had left to do.
    return Batcher(network, step.compute, 1, GPU_BATCH, shape=lambda picture: picture.size)


def detect(step: Step) -> Outcome:
    labeller, frames = choose_labeller(step), step.inputs["frames"].finished
    detector = loaded_once(step, lambda: load_detector(step, labeller))
    window_s = step.settings.pseudo_boxes.window_s
    # A video's results under one detector lie side by side, so that each can draw on the earlier ones.
    families = step.keys_after("frames", also=labeller.identity)
    matches = step.inputs["narration_matches"].finished
    keys = {
        v: f"{family}/{digest(matches[v].key, window_s)}" for v, family in families.items() if v in matches
    }

    def run_detector(video: str, seconds: list[int]) -> Iterator[Row]:
        found = detector().map(read_pictures(step.result("frames", video), step.until_stopped(seconds)))
        for second, (picture, boxes) in zip(seconds, found, strict=True):
            yield from as_rows(boxes, labeller.classes.labels, second, picture.size)

    def work(video: str, result: Folder) -> Facts:
        spoken = step.result("narration_matches", video).read_rows()
        near = {second for match in spoken for second in seconds_near(match["start_s"], window_s)}
        wanted = {second for second in near if 0 <= second < frames[video].facts["frames"]}
        family, rows, missing = step.store.result(step.stage.name, families[video]), [], set(wanted)
        for earlier in (family / name for name in family.names()):
            if earlier.intact() and earlier.has(SECONDS):
                seen = missing & set(earlier.read_json(SECONDS))
                rows += [row for row in earlier.read_rows() if row["time_s"] in seen]
                missing -= seen
        if missing:
            rows += run_detector(video, sorted(missing))
        result.write_json(SECONDS, sorted(wanted))
        count = result.write_rows(sorted(rows, key=lambda row: (row["time_s"], -row["score"])), SCHEMA)
        return {"boxes": count, "frames": len(wanted), "frames detected": len(missing)}

    manifest = step.refresh(keys, work, threads=CORES)

    def summarize(_: Folder) -> Summary:
        counts = {"boxes": total(manifest, "boxes"), "frames near a match": total(manifest, "frames")}
        return Summary(
            counts | {"frames in all": total(frames, "frames"), "detector": step.settings.detector.model}
        )

    return Outcome(manifest, summarize)
