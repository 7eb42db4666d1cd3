"""Whether a box is seen again a second before or after."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from showtell.assets.settings.schema import PseudoBoxes
from showtell.assets.store.folder import Row

# Of the threshold. A real object's score wavers, so its neighbours need not be as sure.
NEIGHBOUR_SCORE = 0.5


def iou(a: Sequence[float], b: Sequence[float]) -> float:
    shared = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)


def is_same_object(row: Row, other: Row, settings: PseudoBoxes) -> bool:
    return (
        other["label"] == row["label"]
        and other["score"] >= NEIGHBOUR_SCORE * settings.threshold
        and iou(row["box"], other["box"]) >= settings.neighbour_iou
    )


def keep_persistent(
    boxes: Iterable[Row], found: Mapping[int, list[Row]], looked_at: Collection[int], settings: PseudoBoxes
) -> Iterator[Row]:
    """`found` has the detections by second. A frame that the detector never saw counts against no box."""
    for row in boxes:
        seen_again = [
            any(is_same_object(row, other, settings) for other in found.get(second, ()))
            for second in (row["time_s"] - 1, row["time_s"] + 1)
            if second in looked_at
        ]
        if sum(seen_again) >= min(settings.neighbours, len(seen_again)):
            yield row
