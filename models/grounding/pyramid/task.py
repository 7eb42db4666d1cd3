"""What the training loop needs to train the pyramid model."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from showtell.models.devices import Compute
from showtell.models.grounding.grounder import validation_score
from showtell.models.grounding.pyramid.crops import Batch, Crops, longest_moment_s
from showtell.models.grounding.pyramid.grounder import PyramidGrounder
from showtell.models.grounding.pyramid.learner import Learner
from showtell.models.grounding.pyramid.losses import levels_for
from showtell.models.grounding.pyramid.options import MOST_CROP_ROWS, PyramidOptions
from showtell.models.grounding.timeline import Query, Timeline
from showtell.models.options import Pretrained

VIDEOS_FOR_STATISTICS, ROWS_FOR_STATISTICS = 200, 64  # the rows are from each video


class PyramidTask:
    def __init__(
        self,
        options: PyramidOptions,
        text_model: Pretrained,
        train: Sequence[Query],
        val: Sequence[Query],
        timeline: Callable[[str], Timeline],
        compute: Compute,
    ) -> None:
        self.train, self.val, self.timeline = train, val, timeline
        steps_s, samples = [], []
        for video in map(timeline, sorted({query.video for query in train})[:VIDEOS_FOR_STATISTICS]):
            steps_s.append(options.step_s or video.step_s)
            rows = video.means(video.even_cuts(steps_s[-1]))
            samples.append(rows[:: 1 + len(rows) // ROWS_FOR_STATISTICS].copy())
        step_s = float(np.median(steps_s))
        levels = options.levels or levels_for(min(longest_moment_s(train) / step_s, MOST_CROP_ROWS))
        card = {
            "model": "pyramid",
            "options": options.model_dump() | {"step_s": step_s, "levels": levels},
            "text_model": text_model.model_dump(),
            "video_width": samples[0].shape[1],
        }
        self.grounder = PyramidGrounder(card, compute)
        self.grounder.network.standardise_on(torch.from_numpy(np.concatenate(samples)).to(compute.device))
        self.model = Learner(self.grounder.network)
        self.crops = Crops(self.grounder.options, train, timeline)

    def __len__(self) -> int:
        return len(self.train)

    def batch(self, indexes: list[int], rng: np.random.Generator) -> Batch:
        return self.crops.batch(indexes, rng)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        self.model.update_average()  # with the last step's weights: the loop has no hook after a step
        words, present = self.grounder.encoder.encode(
            [self.train[i].sentence for i in batch.queries.tolist()]
        )
        with self.grounder.compute.autocast():
            return self.model.losses(Batch(*(part.to(words.device) for part in batch)), words, present)

    def validate(self) -> float | None:
        return validation_score(self.grounder, self.val, self.timeline)
