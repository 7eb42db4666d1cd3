"""The shards with another language model's vectors, which leaves the shards themselves as they are."""

from collections import defaultdict
from collections.abc import Collection
from itertools import batched
from typing import TYPE_CHECKING

import numpy as np

from showtell.assets.cobe.dataset import CobeData
from showtell.assets.shards.reader import Shards
from showtell.assets.step import Step
from showtell.assets.store.folder import Row
from showtell.assets.word_embeddings.embed import SENTENCES_AT_ONCE, vectors_of
from showtell.models.cobe.metrics import Frame

if TYPE_CHECKING:
    from showtell.models.text_encoders import WordEncoder


class ReembeddedData(CobeData):
    def __init__(self, step: Step, shards: Shards) -> None:
        super().__init__(shards)
        self.step, self.vectors = step, dict[tuple[str, str], np.ndarray]()  # by sentence and noun

    def mentions(self, frame: Frame) -> list[tuple[str, str]]:
        return list(zip(self.sentences(frame), (thing.noun for thing in frame.things), strict=True))

    def embed(self, frames: Collection[Frame], encoder: WordEncoder) -> None:
        # The shards have the sentences, but not which of their words name the noun.
        matched = self.step.store.ancestry([self.step.inputs["cobe_shards"]])["narration_matches"]
        wanted, matches = defaultdict[str, set[tuple[str, str]]](set), dict[tuple[str, str], Row]()
        for frame in frames:
            wanted[self.sources[frame.key][0]["video_id"]].update(self.mentions(frame))
        for video, mentions in wanted.items():
            for match in self.step.store.result_of(matched, video).read_rows():
                if (mention := (" ".join(match["sentence"]), match["label"])) in mentions:
                    matches.setdefault(mention, match)
        for group in batched(sorted(matches), SENTENCES_AT_ONCE):
            vectors = vectors_of([matches[mention] for mention in group], encoder)
            self.vectors |= zip(group, vectors, strict=True)

    def words(self, frame: Frame) -> np.ndarray:
        return np.stack([self.vectors[mention] for mention in self.mentions(frame)])
