"""What the training loop needs to train a grounder."""

import copy
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from showtell.models.devices import Compute
from showtell.models.grounding.grounder import validation_score
from showtell.models.grounding.paper.graphs import GraphedLosses
from showtell.models.grounding.paper.grounder import PaperGrounder
from showtell.models.grounding.queries import query_words
from showtell.models.grounding.timeline import Query, Timeline
from showtell.models.options import GroundingShape, PaperVariant, Pretrained

MOST_WORD_CLASSES = 20_000
VIDEOS_FOR_STATISTICS = 200
RESIDENT_BYTES = 2e9  # TACoS takes 0.16 GB, and ActivityNet Captions 0.66


class Batch(NamedTuple):
    """The small parts are arrays, which a loader process hands over faster than tensors."""

    video: Tensor | list[int]  # tokens, or else rows of `PaperTask.resident`
    sentences: list[str]
    word_ids: np.ndarray
    spans: np.ndarray  # in clips
    query_ids: np.ndarray


class PaperTask:
    def __init__(
        self,
        variant: PaperVariant,
        shape: GroundingShape,
        text_model: Pretrained,
        min_crop: float,
        train: Sequence[Query],
        val: Sequence[Query],
        timeline: Callable[[str], Timeline],
        compute: Compute,
    ) -> None:
        self.min_crop, self.train, self.val, self.timeline = min_crop, train, val, timeline
        counts = Counter(word for query in train for word in query_words(query.sentence))
        # Class 0 is padding, and the last is any other word.
        self.word_ids = {word: i for i, (word, _) in enumerate(counts.most_common(MOST_WORD_CLASSES), 1)}
        self.rows = {video: row for row, video in enumerate(sorted({query.video for query in train}))}

        def whole(video: str) -> np.ndarray:
            line = timeline(video)
            return line.tokens(shape.clips, 0, line.duration_s)

        videos = list(self.rows)
        first = [whole(video) for video in videos[:VIDEOS_FOR_STATISTICS]]
        tokens = np.concatenate(first)
        card = {
            "model": variant,
            "shape": shape.model_dump(),
            "text_model": text_model.model_dump(),
            "video_width": tokens.shape[1],
            "word_classes": len(self.word_ids) + 2,
        }
        self.grounder = PaperGrounder(card, compute)
        self.model = self.grounder.network
        self.model.video_mean.copy_(torch.from_numpy(tokens.mean(0)))
        # One scale for all, so that a feature which hardly varies is not blown up into noise.
        self.model.video_scale.fill_(1 / max(float(np.sqrt(tokens.var(0).mean())), 1e-4))

        # Without crops a video's tokens never change, so they are read once and kept on the device.
        self.resident: Tensor | None = None
        if min_crop == 1 and len(videos) * first[0].nbytes <= RESIDENT_BYTES:
            every = np.stack([*first, *map(whole, videos[VIDEOS_FOR_STATISTICS:])])
            self.resident = torch.from_numpy(every).to(compute.device)
        self.device = torch.device(compute.device)
        self.losses_of = (
            GraphedLosses(self.model, compute) if self.device.type == "cuda" else self.model.losses
        )
        # The same encoder, leaving its vectors on the host for `send`.
        self.encoder = copy.copy(self.grounder.encoder)
        self.encoder.device = "cpu"

    def __len__(self) -> int:
        return len(self.train)

    def batch(self, indexes: list[int], rng: np.random.Generator) -> Batch:
        """Each moment is shown in a random stretch of its video, so that its place cannot be learned."""
        clips, queries, crops, spans = self.model.shape.clips, [self.train[i] for i in indexes], [], []
        for query in queries:
            start_s, end_s = query.spans[int(rng.integers(len(query.spans)))]
            length_s = max(end_s - start_s, query.duration_s * rng.uniform(self.min_crop, 1))
            earliest_s, latest_s = max(0, end_s - length_s), min(start_s, query.duration_s - length_s)
            first_s = earliest_s + rng.random() * (latest_s - earliest_s)
            spans.append([(time_s - first_s) / length_s * clips for time_s in (start_s, end_s)])
            if self.resident is None:
                crops.append(self.timeline(query.video).tokens(clips, first_s, first_s + length_s))
        video = torch.from_numpy(np.stack(crops)) if crops else [self.rows[query.video] for query in queries]
        sentences = [query.sentence for query in queries]
        return Batch(
            video, sentences, self.classes(sentences), np.array(spans, np.float32), np.array(indexes)
        )

    def classes(self, sentences: list[str]) -> np.ndarray:
        """[batch, length]"""
        rows = [
            [self.word_ids.get(word, len(self.word_ids) + 1) for word in query_words(s)] for s in sentences
        ]
        length = max(map(len, rows))
        return np.array([row + [0] * (length - len(row)) for row in rows])

    def send(self, values: Tensor | np.ndarray | list[int]) -> Tensor:
        """From pinned memory, a copy to the GPU does not make the host wait for the step before."""
        tensor = torch.as_tensor(values)
        return (
            tensor.pin_memory().to(self.device, non_blocking=True) if self.device.type == "cuda" else tensor
        )

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        video = self.send(batch.video)
        if self.resident is not None:
            video = self.resident.index_select(0, video)
        words, present = map(self.send, self.encoder.encode(batch.sentences))
        word_ids, spans, query_ids = map(self.send, (batch.word_ids, batch.spans, batch.query_ids))
        return self.losses_of(video, words, present, word_ids, spans, query_ids)

    def validate(self) -> float | None:
        return validation_score(self.grounder, self.val, self.timeline)
