"""Search of a project's objects, for a command or a server."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from threading import Lock

import numpy as np
from PIL import Image

from showtell.assets.cobe.transfer import compute_of
from showtell.assets.errors import ShowtellError
from showtell.assets.frames.archive import read_pictures
from showtell.assets.objects.checkpoint import origin_of, why_not_indexable
from showtell.assets.objects.finder import LABELS, MIN_SCORE, Box, Label, ObjectFinder, as_box, rounded
from showtell.assets.objects.index import CORNERS
from showtell.assets.objects.phrases import Phrase, as_tuple, some_of
from showtell.assets.objects.picture_files import Picture, open_picture
from showtell.assets.objects.rows import query_row, vector_in
from showtell.assets.objects.stage import object_index
from showtell.assets.project import Project
from showtell.assets.search.vector_index import VectorIndex, state_numbers
from showtell.assets.store.folder import Row
from showtell.assets.store.promoted import promoted
from showtell.assets.videos.library import ids_by_path
from showtell.models.cobe import retrieval

MOST_RESULTS = 200
SHORTLIST, MOST_ROWS = 1000, 50_000  # rows retrieved at first, and where those lie too close together
APART_S, APART_IN_ONE_VIDEO_S = 30, 5  # the least gap between two results from one video
KEY_DIGITS = 12
ASSETS = ("videos", object_index.name)
OBJECT_ID = re.compile(rf"([0-9a-f]{{{KEY_DIGITS}}})-([0-9]{{1,9}})")


@dataclass(frozen=True)
class Found:
    id: str  # names it in later queries, until the video is indexed anew
    video: str  # its path within the videos folder
    video_id: str
    time_s: int  # of the frame where it is surest, which `box` is on
    start_s: int
    end_s: int
    box: Box
    score: float
    labels: tuple[Label, ...]


@dataclass(frozen=True)
class Shown:
    """An object in a picture: the one in `box`, or else the surest, or else the whole picture."""

    picture: Picture
    box: Sequence[float] | None = None


Chosen = str | Shown  # a string is the `id` of a result


class NoObjects(ShowtellError):
    """There is no index to search. The message says why."""


class ObjectSearch:
    """Loads the models once, and may be shared by threads. Each query reads the newest finished index."""

    def __init__(self, project: Project) -> None:
        self.project, self.turn = project, Lock()
        self.loaded: IndexedObjects | None = None

    def current(self) -> IndexedObjects:
        """Raises `NoObjects`. Calling it ahead of the first query makes that one quick too."""
        with self.turn:
            if off := object_index.off_in(self.project.settings):
                raise NoObjects(f"{object_index.name} is off. {off}")
            if not self.loaded or self.loaded.numbers != state_numbers(self.project.store, ASSETS):
                # With a store of its own, which would otherwise hold on to every state that it ever opened.
                self.loaded = IndexedObjects(replace(self.project), self.loaded)
            return self.loaded


class IndexedObjects:
    """The library and its index at one time, with the checkpoint that made the index. Never changes."""

    def __init__(self, project: Project, earlier: IndexedObjects | None) -> None:
        self.store = store = project.store
        self.numbers, state = state_numbers(store, ASSETS), store.current(object_index.name)
        if not state or not state.size:
            why = why_not_indexable(store, promoted(store, "cobe"))
            raise NoObjects(f"No objects are indexed. {why or '`showtell run` indexes them.'}")
        inputs = store.ancestry([state])
        self.frames, self.checkpoint = inputs["frames"], inputs["cobe_checkpoint"]
        self.finder: ObjectFinder
        if earlier and earlier.checkpoint.record.version == self.checkpoint.record.version:
            self.finder = earlier.finder
        else:
            self.finder = ObjectFinder(origin_of(project, self.checkpoint), compute_of(project))
        self.words = self.finder.vocabulary()
        self.index: VectorIndex = VectorIndex(store, state, earlier.index if earlier else None)
        library = store.require("videos")  # the newest, so that a removed video is gone at once
        self.paths = {row["id"]: row["video"] for row in library.folder.read_rows()}
        self.ids = ids_by_path(library)
        self.by_key = {e.key[:KEY_DIGITS]: v for v, e in self.index.videos.items() if v in self.paths}

    def find(self, phrase: Phrase, top: int = 10, video: str | None = None) -> list[Found]:
        """By words. A score is the odds of the tuple against the trained ones and the background."""
        [words] = self.finder.tuple_vectors([as_tuple(phrase, self.finder.nouns)])
        return self.ranked(query_row(words, background=True), 0, top, video, [])

    def notes(self, phrase: Phrase) -> list[str]:
        """What the user should know of a search by these words, since something is found for any."""
        if (noun := as_tuple(phrase, self.finder.nouns)[0]) in self.finder.nouns:
            return []
        return [f"COBE was not trained on {noun}, but on: {some_of(self.finder.nouns)}."]

    def like(self, chosen: Chosen, top: int = 10, video: str | None = None) -> list[Found]:
        """Objects that words describe as they do this one. A score of 1 is the very same description."""
        return self.near(self.vector(chosen), top, video, [chosen])

    def analogy(
        self, base: Chosen, minus: Chosen, plus: Chosen, top: int = 10, video: str | None = None
    ) -> list[Found]:
        """Cut dough, `minus` dough, `plus` fish: cut fish."""
        vector = retrieval.analogy(self.vector(minus), self.vector(base), self.vector(plus))
        return self.near(vector, top, video, [base, minus, plus])

    def describe(self, chosen: Chosen, top: int = LABELS) -> tuple[Label, ...]:
        return self.finder.labels(self.vector(chosen), self.words, top)

    def show(self, chosen: Chosen) -> tuple[Image.Image, Box]:
        """The picture that an object is in, and its box."""
        if isinstance(chosen, str):
            row = self.row_of(chosen)
            [frame] = read_pictures(self.store.result_of(self.frames, row["video"]), [row["time_s"]])
            return frame, box_of(row)
        picture = open_picture(chosen.picture)
        return picture, as_box(self.locate(picture, chosen.box)[0])

    def vector(self, chosen: Chosen) -> np.ndarray:
        if isinstance(chosen, str):
            return self.vector_of(self.row_of(chosen))
        return self.locate(open_picture(chosen.picture), chosen.box)[1]

    def locate(self, picture: Image.Image, box: Sequence[float] | None) -> tuple[np.ndarray, np.ndarray]:
        if box is None:
            objects = self.finder.objects(picture, self.finder.known, MIN_SCORE)
            if len(objects.scores):
                return objects.corners[0], objects.vectors[0]
            box = (0, 0, *picture.size)
        vector = self.finder.box_vector(picture, box)
        return np.clip(box, 0, picture.size * 2), vector

    def near(self, vector: np.ndarray, top: int, video: str | None, chosen: list[Chosen]) -> list[Found]:
        words, entropy = retrieval.as_words(vector, self.finder.known)
        given = [self.row_of(each) for each in chosen if isinstance(each, str)]
        return self.ranked(query_row(words, background=False), entropy, top, video, given)

    def ranked(
        self, query: np.ndarray, offset: float, top: int, video: str | None, given: list[Row]
    ) -> list[Found]:
        """Retrieves a shortlist, and then drops each row that lies beside a better one."""
        if not 1 <= top <= MOST_RESULTS:
            raise ShowtellError(f"Ask for 1 to {MOST_RESULTS} results, not {top}.")
        for count in (SHORTLIST, MOST_ROWS):
            rows = self.index.search(query, count) if video is None else self.within(video, query, count)
            present = [row for row in rows if row["video"] in self.paths]
            kept = spread_out(present, top, given, APART_S if video is None else APART_IN_ONE_VIDEO_S)
            if len(kept) == top or len(rows) < count:
                break
        return [self.as_found(row, float(np.exp(row["score"] + offset))) for row in kept]

    def within(self, path: str, query: np.ndarray, count: int) -> list[Row]:
        if (video := self.ids.get(path)) not in self.index.state.finished:
            raise ShowtellError(f"{path} is not an indexed video. Give its path within the videos folder.")
        if video not in self.index.videos:
            return []
        hits, rows = (
            retrieval.best(self.index.scores(video, query), count),
            self.index.rows(video).to_pylist(),
        )
        return [rows[hit.row] | {"video": video, "row": hit.row, "score": hit.score} for hit in hits]

    def row_of(self, object_id: str) -> Row:
        named = OBJECT_ID.fullmatch(object_id)
        video, row = (self.by_key.get(named[1]), int(named[2])) if named else (None, 0)
        if not video or row >= len(self.index.rows(video)):
            raise ShowtellError(
                f"No object has the id {object_id!r}. An id goes with its video or checkpoint: search again."
            )
        return self.index.rows(video)[row : row + 1].to_pylist()[0] | {"video": video, "row": row}

    def vector_of(self, row: Row) -> np.ndarray:
        return vector_in(self.index.vector(row["video"], row["row"]))

    def as_found(self, row: Row, score: float) -> Found:
        return Found(
            id=f"{self.index.videos[row['video']].key[:KEY_DIGITS]}-{row['row']}",
            video=self.paths[row["video"]],
            video_id=row["video"],
            time_s=row["time_s"],
            start_s=row["start_s"],
            end_s=row["end_s"],
            box=box_of(row),
            score=rounded(score),
            labels=self.finder.labels(self.vector_of(row), self.words),
        )


def box_of(row: Row) -> Box:
    return as_box([row[corner] for corner in CORNERS])


def spread_out(rows: list[Row], top: int, given: list[Row], apart_s: int) -> list[Row]:
    """The first `top` that are apart from those before them, and from the objects that the query named."""
    kept: list[Row] = []
    for row in rows:
        if all(gap_s(row, other) >= apart_s for other in (*given, *kept) if other["video"] == row["video"]):
            kept.append(row)
            if len(kept) == top:
                break
    return kept


def gap_s(row: Row, other: Row) -> int:
    return max(row["start_s"], other["start_s"]) - min(row["end_s"], other["end_s"])
