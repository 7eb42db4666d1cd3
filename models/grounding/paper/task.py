"""What the training loop needs to train a grounder."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from showtell.models.devices import Compute
from showtell.models.grounding.grounder import ground_all
from showtell.models.grounding.metrics import score_moments
from showtell.models.grounding.paper.grounder import PaperGrounder
from showtell.models.grounding.queries import query_words
from showtell.models.grounding.timeline import Query, Timeline
from showtell.models.options import GroundingShape, PaperVariant, Pretrained

MOST_WORD_CLASSES = 20_000
VIDEOS_FOR_STATISTICS = 200

Batch = tuple[Tensor, list[str], Tensor, Tensor]  # video tokens, sentences, spans in clips, query ids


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
        videos = sorted({query.video for query in train})[:VIDEOS_FOR_STATISTICS]
        tokens = np.concatenate([t.tokens(shape.clips, 0, t.duration_s) for t in map(timeline, videos)])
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

    def __len__(self) -> int:
        return len(self.train)

    def batch(self, indexes: list[int], rng: np.random.Generator) -> Batch:
        """Each moment is shown in a random stretch of its video, so that its place cannot be learned."""
        clips, videos, spans = self.model.shape.clips, [], []
        for query in (self.train[index] for index in indexes):
            start_s, end_s = query.spans[int(rng.integers(len(query.spans)))]
            length_s = max(end_s - start_s, query.duration_s * rng.uniform(self.min_crop, 1))
            earliest_s, latest_s = max(0, end_s - length_s), min(start_s, query.duration_s - length_s)
            first_s = earliest_s + rng.random() * (latest_s - earliest_s)
            videos.append(self.timeline(query.video).tokens(clips, first_s, first_s + length_s))
            spans.append([(time_s - first_s) / length_s * clips for time_s in (start_s, end_s)])
        sentences = [self.train[index].sentence for index in indexes]
        tokens = torch.from_numpy(np.stack(videos))
        return tokens, sentences, torch.tensor(spans, dtype=torch.float32), torch.tensor(indexes)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        video, sentences, spans, query_ids = batch
        words, present = self.grounder.encoder.encode(sentences)
        other = len(self.word_ids) + 1
        rows = [torch.tensor([self.word_ids.get(word, other) for word in query_words(s)]) for s in sentences]
        video, word_ids, spans, query_ids = (
            part.to(words.device) for part in (video, pad_sequence(rows, batch_first=True), spans, query_ids)
        )
        return self.model.losses(video, words, present, word_ids, spans, query_ids)

    def validate(self) -> float | None:
        """mIoU, which is steadier than recall on few queries."""
        if not self.val:
            return None
        guesses = ground_all(self.grounder, self.val, self.timeline)
        return score_moments(guesses, [query.spans for query in self.val])["mIoU"]
