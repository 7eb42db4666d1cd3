"""Search by moment: the models are loaded once, and answer any number of queries."""

import dataclasses
import threading
from functools import partial
from math import ceil, inf
from os import PathLike
from pathlib import Path

from showtell.assets.project import Project
from showtell.assets.search.limits import check_query
from showtell.assets.search.outside import outside_evidence
from showtell.assets.search.ranking import Moment, rank
from showtell.assets.search.snapshot import ASSETS, Snapshot
from showtell.assets.search.vector_index import state_numbers

# For every ten moments asked for: the rows from each index, the videos that are then scored in full, and the
# stretches of video that the grounding model is shown.
ROWS, VIDEOS, LOOKS = 6000, 80, 20


class MomentSearch:
    """Any thread may ask. Queries take turns, and each is answered from the newest indexes."""

    def __init__(self, project: Project) -> None:
        self.project, self.turn = project, threading.Lock()
        self.snapshot: Snapshot | None = None

    def load(self) -> None:
        """Reads the indexes and the models now, which the first query would otherwise wait for."""
        with self.turn:
            self.newest()

    def newest(self) -> Snapshot:
        if not self.snapshot or self.snapshot.numbers != state_numbers(self.project.store, ASSETS):
            # With a store of its own, which would otherwise hold on to every state that it ever opened.
            self.snapshot = Snapshot(dataclasses.replace(self.project), self.snapshot)
        return self.snapshot

    def notes(self) -> list[str]:
        """What the user should know, such as why the picture is not searched."""
        with self.turn:
            return self.newest().notes

    def find(self, text: str, count: int = 10, video: str | None = None) -> list[Moment]:
        """The best moments, best first. `video` is a path within the videos folder, to search that alone."""
        check_query(text, count)
        with self.turn:
            snapshot = self.newest()
            query, tens = snapshot.encode(text), ceil(count / 10)
            if video is None:
                videos, looks = snapshot.shortlist(query, ROWS * tens, VIDEOS * tens), float(LOOKS * tens)
            else:
                videos, looks = [snapshot.id_of(video)], inf
            evidence = [snapshot.evidence(name, query) for name in videos]
            return rank(evidence, partial(snapshot.ground, text), snapshot.trust, count, looks)

    def find_outside(self, text: str, file: str | PathLike[str], count: int = 10) -> list[Moment]:
        """In a video that is not in the library. It is read in full, and nothing is stored."""
        check_query(text, count)
        with self.turn:
            snapshot = self.newest()
            evidence, features = outside_evidence(snapshot, Path(file), snapshot.encode(text))
            ground = partial(snapshot.ground, text, features=features)
            return rank([evidence], ground, snapshot.trust, count, inf)
