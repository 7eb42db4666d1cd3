"""The library, its two indexes and their models as they were at one time, in memory."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from showtell.assets.errors import Damaged, ShowtellError
from showtell.assets.fingerprints import relocate
from showtell.assets.fitting import WEIGHTS
from showtell.assets.grounding.stored_features import read_features
from showtell.assets.project import Project
from showtell.assets.search.moment_index import CHECKPOINT
from showtell.assets.search.narration_index import MODEL
from showtell.assets.search.ranking import NO_SIGHT, Evidence
from showtell.assets.search.shortlist import Shortlister
from showtell.assets.search.sight import RETRIEVER, SIGHT, Trust
from showtell.assets.search.vector_index import VectorIndex, state_numbers
from showtell.assets.search.wording import Wording
from showtell.assets.store.state import State
from showtell.assets.videos.library import ids_by_path
from showtell.models.devices import Compute
from showtell.models.grounding.loading import load_grounder
from showtell.models.grounding.retriever import Retriever
from showtell.models.grounding.timeline import Features, Timeline
from showtell.models.options import Pretrained
from showtell.models.sentence_encoder import SentenceEncoder

ASSETS = ("videos", "narration_index", "moment_index")
COMPUTE = Compute()  # one short sentence gains nothing from a GPU, nor from bfloat16


class Query(NamedTuple):
    said: np.ndarray  # its vector for narration_index
    seen: np.ndarray  # and for moment_index
    wording: Wording


class Eyes:
    """The models that moment_index was made for."""

    def __init__(self, project: Project, state: State) -> None:
        store, self.key = project.store, state.manifest[SIGHT].key
        self.trust = Trust(**state.manifest[SIGHT].facts["trust"])
        self.retriever = Retriever.unpack(store.result_of(state, SIGHT).read(RETRIEVER))
        self.checkpoint = store.result_of(store.ancestry([state])[CHECKPOINT])
        self.grounder = load_grounder(self.checkpoint.read(WEIGHTS), COMPUTE, lambda m: relocate(project, m))


class Snapshot:
    def __init__(self, project: Project, earlier: Snapshot | None) -> None:
        """Takes from `earlier` all that has not changed."""
        store, self.project, self.numbers = project.store, project, state_numbers(project.store, ASSETS)
        spoken, shown = store.require("narration_index"), store.current("moment_index")
        if spoken.record.off:
            raise ShowtellError(f"narration_index is off. {spoken.record.off}")
        library = store.require("videos")  # the newest, so that a removed video is gone at once
        self.videos = {row["id"]: row for row in library.folder.read_rows()}
        self.shortlister = Shortlister({video: row["duration_s"] for video, row in self.videos.items()})
        self.ids = ids_by_path(library)
        self.said: VectorIndex = VectorIndex(store, spoken, earlier.said if earlier else None)
        self.model = relocate(project, Pretrained(**spoken.folder.read_json(MODEL)))
        self.seen: VectorIndex | None = None
        self.eyes: Eyes | None = None
        try:
            same = earlier and earlier.model == self.model
            self.encoder: SentenceEncoder = (
                earlier.encoder if earlier and same else SentenceEncoder(self.model, COMPUTE)
            )
            # While the sentence encoder is being changed, one index is ahead of the other.
            if shown and SIGHT in shown.manifest and self.model.identity in shown.record.models.values():
                eyes = earlier.eyes if earlier else None
                self.eyes = eyes if eyes and eyes.key == shown.manifest[SIGHT].key else Eyes(project, shown)
                self.seen = VectorIndex(store, shown, earlier.seen if earlier else None)
                inputs = store.ancestry([shown])
                kinds = sorted(shown.manifest[SIGHT].facts["features"])
                self.features = {kind: inputs[kind].manifest for kind in kinds}
        except (OSError, ValueError) as error:
            raise ShowtellError(f"Cannot load the models that search needs: {error}") from error
        self.notes = shown.record.notes if shown else []
        if not (self.eyes or self.notes):
            lack = "is of another sentence model" if shown else "has not been made"
            self.notes = [f"moment_index {lack}, so only narration is searched."]
        self.trust = self.eyes.trust if self.eyes else NO_SIGHT

    def id_of(self, path: str) -> str:
        if (video := self.ids.get(path)) not in self.videos:
            raise ShowtellError(
                f"The library has no usable video {path}. `showtell table videos` lists them."
            )
        if video not in self.said.state.finished and not (self.seen and video in self.seen.videos):
            raise ShowtellError(f"{path} is not indexed yet, or was set aside. `showtell status` says which.")
        return str(video)

    def encode(self, text: str) -> Query:
        [said] = self.encoder.encode([text])
        wording = Wording(self.encoder.likeness(text))
        if not self.eyes:
            return Query(said, np.zeros(0), wording)
        self.eyes.grounder.encoder.vectors.cache_clear()  # or a server would grow with every query
        return Query(said, self.eyes.retriever.query(said), wording)

    def shortlist(self, query: Query, rows: int, videos: int) -> list[str]:
        shown = self.seen.best(query.seen, rows) if self.seen else None
        if (spoken := self.said.best(query.said, rows)) is not None:
            spoken = query.wording.rescored(spoken)
        return self.shortlister.choose(spoken, shown, self.trust.weight, videos)

    def evidence(self, video: str, query: Query) -> Evidence:
        found: dict = {}
        if video in self.said.videos:
            rows, cosines = self.said.rows(video), self.said.scores(video, query.said)
            found |= {"sentences": rows, "said": query.wording.said(cosines, rows)}
        if self.seen and video in self.seen.videos:
            found |= {"seen": self.seen.scores(video, query.seen)}
        return Evidence(video, self.videos[video]["video"], self.videos[video]["duration_s"], **found)

    def stored_features(self, video: str, start_s: float, end_s: float) -> list[Features]:
        # Not checked against their checksums, which would mean reading the whole of a long video's.
        results = [self.project.store.result(kind, made[video].key) for kind, made in self.features.items()]
        try:
            return [read_features(result, start_s, end_s) for result in results]
        except (OSError, pa.ArrowException) as error:
            path = self.videos[video]["video"]
            raise Damaged(
                f"Cannot read the features of {path} ({error}). `showtell run` rebuilds them."
            ) from error

    def ground(
        self, text: str, video: str, start_s: float, end_s: float, features: Sequence[Features] = ()
    ) -> list[list[float]]:
        """In one stretch of a video. Its `features` are by default those in the store."""
        assert self.eyes
        kinds = [kind.between(start_s, end_s) for kind in features] or self.stored_features(
            video, start_s, end_s
        )
        stretch = Timeline(
            [Features(kind.times_s - start_s, kind.vectors) for kind in kinds], end_s - start_s
        )
        [guesses] = self.eyes.grounder.ground(stretch, [text])
        return [[start_s + first_s, start_s + last_s, score] for first_s, last_s, score in guesses]
