from typing import Any

import numpy as np

from showtell.assets.cobe.dataset import CobeData
from showtell.assets.fitting import WEIGHTS
from showtell.assets.reports import EXAMPLES, make_report
from showtell.assets.shards.reader import Shards
from showtell.assets.sheets import Tile, contact_sheet
from showtell.assets.stage import Outcome
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder
from showtell.models.cobe.metrics import (
    Frame,
    Tuples,
    count_tuples,
    fixed_boxes,
    guessed_contexts,
    score_tuples,
    tuples_to_score,
)
from showtell.models.detectors.boxes import Boxes
from showtell.models.detectors.metrics import mean_of

EXAMPLES_SHOWN = 12
SAME_OBJECT_IOU = 0.3


def report(step: Step) -> Outcome:
    def evaluate(shards: Shards, result: Folder) -> dict[str, Any]:
        with step.loading():
            from showtell.models.cobe.detector import CobeDetector
            from showtell.models.cobe.task import detect_all

            detector = CobeDetector.load(
                step.result("cobe_checkpoint").read(WEIGHTS), step.compute, step.relocate
            )
        data = CobeData(shards)
        frames = data.frames("test")
        tuples, counts = (
            tuples_to_score(frames, list(map(tuple, detector.card["tuples"]))),
            count_tuples(frames),
        )
        if not any(counts[pair] for pair in tuples):
            return {"message": "There is no score: no test box has a known (noun, context) tuple."}

        found = detect_all(detector, step.track(frames, len(frames)), data, tuples)
        precisions = score_tuples(found, frames, tuples)
        baselines = {
            "fixed box": fixed_boxes(data.frames("train"), frames, tuples),
            "true box, guessed context": guessed_contexts(frames, tuples),
        }
        shown = np.unique(np.linspace(0, len(frames) - 1, EXAMPLES_SHOWN, dtype=int))
        result.write(EXAMPLES, contact_sheet([example(data, frames[i], found[i], tuples) for i in shown]))
        return {
            "test": {"mAP": mean_of(precisions)},
            "baselines": {
                name: {"mAP": mean_of(score_tuples(b, frames, tuples))} for name, b in baselines.items()
            },
            "samples": {
                "frames": len(frames),
                "tuples": len(precisions),
                "videos": len(shards.videos("test")),
            },
            "tuples": [
                {
                    "noun": tuples[i][0],
                    "context": tuples[i][1],
                    "boxes": counts[tuples[i]],
                    "AP": round(ap, 2),
                }
                for i, ap in precisions.items()
            ],
        }

    pseudo_boxes = step.store.ancestry([step.inputs["cobe_shards"]])["pseudo_boxes"]
    return make_report(step, "cobe", evaluate, advice=pseudo_boxes.record.notes)


def example(data: CobeData, frame: Frame, found: Boxes, tuples: Tuples) -> Tile:
    """The best tuple of each of the best boxes, as many as the frame truly has."""
    import torch
    from torchvision.ops import nms

    best = nms(torch.tensor(found.corners), torch.tensor(found.scores), SAME_OBJECT_IOU)[: len(frame.things)]
    labelled = [
        (found.corners[i].tolist(), f"{', '.join(tuples[found.labels[i]])} {found.scores[i]:.2f}")
        for i in best.tolist()
    ]
    truth = "; ".join(f"{thing.noun}, {'/'.join(thing.contexts)}" for thing in frame.things)
    return Tile(data.picture(frame), f"{data.sources[frame.key][0]['video']}\n{truth}", labelled)
