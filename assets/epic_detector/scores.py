"""How good the trained detector is."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from showtell.assets.store.incremental import Facts

if TYPE_CHECKING:
    from showtell.models.detectors.trained import BoxedPicture, DetectorTask

HELD_OUT_MAP, TRAINING_MAP = "held-out mAP", "mAP on its training pictures"
MOST_SCORED = 500  # pictures


def thinned(pictures: Sequence[BoxedPicture]) -> Sequence[BoxedPicture]:
    return pictures[:: 1 + len(pictures) // MOST_SCORED]


def count_boxes(pictures: Sequence[BoxedPicture]) -> Counter[int]:
    return Counter(label for _, boxes in pictures for label in boxes.labels.tolist())


def score_detector(task: DetectorTask, labels: list[str]) -> Facts:
    """A set too small to spare a video is scored on what it trained on, under a name that says so."""
    from showtell.models.detectors.metrics import mean_of

    scored = task.held_out or thinned(task.train)
    precisions, trained, true = task.precisions(scored), count_boxes(task.train), count_boxes(scored)
    rows = [
        {"class": name, "training boxes": trained[n], "scored boxes": true[n]}
        | {"AP": round(precisions[n], 1) if n in precisions else None}
        for n, name in enumerate(labels)
    ]
    name = HELD_OUT_MAP if task.held_out else TRAINING_MAP
    return {name: mean_of(precisions), "pictures scored": len(scored), "by class": rows}


def score_notes(facts: Facts) -> list[str]:
    """What a run prints. Results of 0.1.0 have at most the held-out mAP."""
    opening = f"The EPIC detector has {facts['classes']} classes and an mAP at IoU 0.5 of"
    if HELD_OUT_MAP in facts:
        return [f"{opening} {facts[HELD_OUT_MAP]:.1f} on held-out videos."]
    if TRAINING_MAP in facts:
        caveat = "which flatters it. Boxes from five videos or more let it hold one out."
        return [f"{opening} {facts[TRAINING_MAP]:.1f} on its own training pictures, {caveat}"]
    return []
