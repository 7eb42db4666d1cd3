"""COBE shards, as the model reads them."""

from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from showtell.assets.cobe.truth import frame_of
from showtell.assets.shards.reader import Shards
from showtell.assets.store.folder import Row
from showtell.models.cobe.metrics import Frame

if TYPE_CHECKING:
    from showtell.models.text_encoders import WordEncoder


class CobeData:
    def __init__(self, shards: Shards) -> None:
        self.shards = shards
        self.sources: dict[str, tuple[Row, list[int]]] = {}  # by key: the index row, and the things kept

    def frames(self, split: str, nouns: Collection[str] | None = None) -> list[Frame]:
        """With `nouns`, only the frames that have one, and other nouns' things count as unnamed."""
        frames = []
        for row in self.shards.live(split):
            header = self.shards.header(row)
            frame = frame_of(row["key"], header)
            kept = [n for n, thing in enumerate(frame.things) if nouns is None or thing.noun in nouns]
            self.sources[frame.key] = row, kept
            if kept:
                dropped = [thing.box for n, thing in enumerate(frame.things) if n not in kept]
                unnamed = [*header.get("unnamed", ()), *dropped]
                frames.append(replace(frame, things=[frame.things[n] for n in kept], unnamed=unnamed))
        return frames

    def picture(self, frame: Frame) -> Image.Image:
        return self.shards.member(self.sources[frame.key][0], "jpg")

    def words(self, frame: Frame) -> np.ndarray:
        row, kept = self.sources[frame.key]
        return self.shards.member(row, "words.npy")[kept]

    def sentences(self, frame: Frame) -> list[str]:
        """For each thing, the sentence that named it. Empty for an annotated one."""
        row, kept = self.sources[frame.key]
        things = self.shards.header(row)["things"]
        return [things[number].get("sentence", "") for number in kept]

    def embed(self, frames: Collection[Frame], encoder: WordEncoder) -> None:
        """Readies `words` for these frames. The shards hold their vectors already."""
