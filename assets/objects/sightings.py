"""An object that stays in view is one sighting, so that it is one row of the index and one result."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from showtell.models.cobe.retrieval import Objects, chances
from showtell.models.detectors.metrics import overlaps

# These three were chosen on the demo's val videos.
SAME_PLACE = 0.3  # IoU
SAME_LOOK = 0.95  # the overlap (Bhattacharyya) of two objects' chances, so that a change of state counts anew
MOST_MISSED_S = 1
# These bound the index, whatever the footage.
PER_FRAME, PER_MINUTE = 10, 60


@dataclass(frozen=True)
class Glimpse:
    second: int
    corners: np.ndarray
    score: float
    vector: np.ndarray
    look: np.ndarray  # [tuples]: the roots of its chances


@dataclass
class Sighting:
    start_s: int
    best: Glimpse
    last: Glimpse

    @property
    def end_s(self) -> int:
        return self.last.second + 1

    def add(self, glimpse: Glimpse) -> None:
        self.last, self.best = glimpse, glimpse if glimpse.score > self.best.score else self.best


def sightings_in(frames: Iterable[Objects], known: np.ndarray) -> list[Sighting]:
    """`frames` are those of seconds 0, 1, 2, ... Of each minute's sightings, the surest are kept."""
    found: list[Sighting] = []
    recent: list[Sighting] = []
    for second, objects in enumerate(frames):
        recent = [sighting for sighting in recent if second - sighting.end_s <= MOST_MISSED_S]
        looks = np.sqrt(chances(objects.vectors[:PER_FRAME], known))
        for corners, score, vector, look in zip(
            objects.corners, objects.scores, objects.vectors, looks, strict=False
        ):
            glimpse = Glimpse(second, corners, float(score), vector, look)
            if sighting := continued_by(glimpse, recent):
                sighting.add(glimpse)
            else:
                recent.append(sighting := Sighting(second, glimpse, glimpse))
                found.append(sighting)
        if second % 600 == 599:  # so that a long video needs little more memory than its result
            live = set(map(id, recent))
            found = surest([sighting for sighting in found if id(sighting) not in live]) + recent
    return surest(found)


def continued_by(glimpse: Glimpse, recent: list[Sighting]) -> Sighting | None:
    alike = [sighting for sighting in recent if sighting.best.look @ glimpse.look >= SAME_LOOK]
    if not alike:
        return None
    shared = overlaps(np.stack([glimpse.corners, *(sighting.last.corners for sighting in alike)]))[0, 1:]
    return alike[shared.argmax()] if shared.max() >= SAME_PLACE else None


def surest(sightings: list[Sighting]) -> list[Sighting]:
    kept, counts = [], Counter[int]()
    for sighting in sorted(sightings, key=lambda sighting: -sighting.best.score):
        counts[minute := sighting.best.second // 60] += 1
        if counts[minute] <= PER_MINUTE:
            kept.append(sighting)
    return sorted(kept, key=lambda sighting: sighting.best.second)
