"""What search works out once for each promoted checkpoint, from the shards that it was trained on."""

from dataclasses import asdict, dataclass
from math import sqrt

import numpy as np

from showtell.assets.grounding.dataset import GroundingData
from showtell.assets.grounding.judge import GroundingJudge
from showtell.assets.promotion import review
from showtell.assets.shards.reader import Shards
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder
from showtell.assets.store.incremental import Facts
from showtell.assets.store.state import WHOLE
from showtell.models.grounding.retriever import Retriever
from showtell.models.options import Pretrained

SIGHT = WHOLE  # its name among the videos of moment_index's manifest
RETRIEVER = "retriever.safetensors"
MOST_PAIRS = 10_000
LEAST_WEIGHT = 0.01  # so that a video without narration can still be searched
SHORTEST_STRETCH_S = 32.0
SURE_QUANTILE = 0.25


@dataclass(frozen=True)
class Trust:
    weight: float  # of what is seen, from 0 to 1. What is said has the rest.
    sure: float  # a score of the grounding model's that counts as full agreement
    stretch_s: float  # how much of a video the model is shown around a shortlisted moment


def weight_of(val: float, baseline: float, queries: int) -> float:
    """How far mIoU on val is from the baseline to 100, less the most that its standard error can be."""
    return max(LEAST_WEIGHT, (val - baseline - 50 / sqrt(queries)) / max(100 - baseline, 1))


def fit_sight(step: Step, shards: Shards, card: dict, sentence_model: Pretrained, result: Folder) -> Facts:
    with step.loading():
        from showtell.models.sentence_encoder import SentenceEncoder

        encoder = SentenceEncoder(sentence_model, step.compute)
    data = GroundingData(shards, card["features"])
    pairs = data.queries("train")[:MOST_PAIRS]  # the videos are in the order of their hashes
    moments = np.concatenate([data.timeline(pair.video).means(np.array(pair.spans[0])) for pair in pairs])
    result.write(RETRIEVER, Retriever.fit(moments, encoder.encode([pair.sentence for pair in pairs])).pack())

    if card.get("model") == "pyramid":  # it looks only nearby, and the paper's model at a video as a whole
        stretch_s = 4 * np.quantile([np.diff(pair.spans[0]) for pair in pairs], 0.95)
    else:
        stretch_s = np.median([pair.duration_s for pair in pairs]) * 1.25
    checkpoint, weight, sure = step.result("grounding_checkpoint"), LEAST_WEIGHT, 1.0
    judge = GroundingJudge(step, shards, "val", checkpoint)
    if not judge.lack:
        scores = review(judge, checkpoint, None, is_holder=True)
        weight = weight_of(scores["val"], scores["baseline"], len(judge.queries))
        sure = np.quantile([spans[0][2] if spans else 0 for spans in judge.guesses], SURE_QUANTILE).item()
    trust = Trust(round(weight, 3), max(sure, 1e-6), max(float(stretch_s), SHORTEST_STRETCH_S))
    return {"trust": asdict(trust), "version": result.checksum(RETRIEVER)}
