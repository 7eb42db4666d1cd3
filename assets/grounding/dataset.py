"""Grounding shards, as the model reads them."""

from collections.abc import Collection
from functools import lru_cache

from showtell.assets.shards.reader import Shards, size_of
from showtell.assets.store.ledger import SPLITS
from showtell.models.grounding.timeline import Features, Query, Timeline

CACHE_BYTES = 1e9  # of float16 features; a timeline takes twice that


class GroundingData:
    def __init__(self, shards: Shards, kinds: Collection[str]) -> None:
        self.shards, self.kinds = shards, sorted(kinds)
        self.rows = {row["video_id"]: row for split in SPLITS for row in shards.live(split)}
        fitting = len(self.rows) * CACHE_BYTES / max(1, size_of(self.rows.values()))
        self.timeline = lru_cache(maxsize=max(1, int(fitting)))(self.read_timeline)

    def queries(self, split: str) -> list[Query]:
        return [
            Query(header["video_id"], query["sentence"], query["spans"], header["duration_s"])
            for header in map(self.shards.header, self.shards.live(split))
            for query in header["queries"]
        ]

    def read_timeline(self, video: str) -> Timeline:
        sample = self.shards.sample(self.rows[video])
        kinds = [Features(sample[f"{k}.times.npy"], sample[f"{k}.npy"]) for k in self.kinds]
        return Timeline(kinds, sample["json"]["duration_s"])
