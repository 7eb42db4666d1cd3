"""Each experiment's rows: the settings that make one, and what the paper reports for it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import Field, NonNegativeInt, PositiveInt

from showtell.assets.settings.cobe import Cobe
from showtell.models.options import Options

TITLES = {
    "baselines": "COBE against Tuple Faster R-CNN",
    "held_out": "Zero-shot and few-shot detection",
    "classifiers": "A plain detector, alone and crossed with a classifier",
    "nouns": "Plain object detection",
    "language_models": "Language models",
    "negatives": "The number of negatives",
    "choices": "What the paper leaves open",
}
PAPERS_COLUMN = {
    "baselines": "paper, Table 1 (noun / verb)",
    "held_out": "paper, Table 2 (noun / verb)",
    "classifiers": "paper, Table 1 (noun / verb)",
    "nouns": "paper, 5.4",
    "language_models": "paper, Table 3",
    "negatives": "paper, Table 3",
}
# By a part of the model's name. Of those that match, the first counts.
PAPERS_LANGUAGE_MODELS = {"roberta": "RoBERTa 9.4", "t5": "T5 14.1", "electra": "ELECTRA 14.5"}
PAPERS_LANGUAGE_MODELS |= {"transfo-xl": "Transformer XL 15.3", "albert": "ALBERT 16.9", "bert": "BERT 16.2"}
PAPERS_LANGUAGE_MODELS |= {"xlnet": "XLNet 16.3", "word2vec": "Word2Vec 16.7", "xlm": "XLM 18.0"}
PAPERS_LANGUAGE_MODELS |= {"ctrl": "CTRL 18.4"}
PAPERS_NEGATIVES = {128: "13.6", 512: "15.5", 2048: "18.4"}
SHOTS = 5
# Classes with new weights need a higher rate. This was the best of four on tuning frames of the demo.
NEW_CLASS_RATE = 10
LANGUAGE_MODELS = ("distilbert/distilbert-base-uncased", "distilbert/distilgpt2", "google-t5/t5-small")


class Choice(Options):
    """Which runs to make."""

    experiments: tuple[str, ...] = Field(default=tuple(TITLES), min_length=1)
    seeds: tuple[NonNegativeInt, ...] = Field(default=(0,), min_length=1)
    classifiers: tuple[str, ...] = ("timm/resnet18.a1_in1k",)
    language_models: tuple[str, ...] = LANGUAGE_MODELS
    negatives: tuple[PositiveInt, ...] = Field(default=tuple(PAPERS_NEGATIVES), min_length=1)


@dataclass(frozen=True)
class Arm:
    title: str
    settings: dict[str, Any] = field(default_factory=dict)  # by key, without the "cobe."
    paper: str = ""


def language_model_arm(name: str, is_own: bool) -> Arm:
    model = name.lower().rpartition("/")[2]  # DistilGPT2's publisher is "distilbert"
    paper = next((figure for part, figure in PAPERS_LANGUAGE_MODELS.items() if part in model), "")
    return Arm(name, {} if is_own else {"embed_with": name}, paper)


def arms_of(choice: Choice, own: Cobe, held_out: Sequence[Sequence[str]]) -> dict[str, list[Arm]]:
    """By experiment. `own` is the project's settings."""
    tuples, plain = {"model": "tuple_rcnn"}, {"model": "faster_rcnn"}
    unseen = {"held_out": [list(pair) for pair in held_out]}
    few = unseen | {"shots": SHOTS}
    faster = {"shot_learning_rate": own.shot_learning_rate * NEW_CLASS_RATE}
    as_background = {"unnamed": "background"}
    names = dict.fromkeys([own.language_model, *choice.language_models])
    arms = {
        "baselines": [Arm("COBE", {}, "16.9 / 24.7"), Arm("Tuple Faster R-CNN", tuples, "11.5 / 14.0")],
        "held_out": [
            Arm("COBE, zero-shot", unseen, "10.3 / 8.6"),
            Arm(f"COBE, {SHOTS}-shot", few, "25.5 / 29.5"),
            Arm(f"Tuple Faster R-CNN, {SHOTS}-shot", few | tuples | faster, "0.3 / 0.1"),
        ],
        "classifiers": [
            Arm("COBE", {}, "26.0 / - beside ImageNet, 32.4 / 30.1 beside Kinetics"),
            Arm("Faster R-CNN", plain),
            *(
                Arm(f"Faster R-CNN + {name}", plain | {"classifier": name}, "13.2 / - and 7.7 / 19.4")
                for name in choice.classifiers
            ),
        ],
        "nouns": [
            Arm("COBE", {}, "15.4"),
            Arm("Faster R-CNN", plain, "14.0"),
            Arm("COBE, fine-tuned on labelled boxes", {"labelled": "after"}, "22.6"),
            Arm("COBE, on labelled boxes alone", {"labelled": "alone"}, "12.7"),
        ],
        "language_models": [language_model_arm(name, name == own.language_model) for name in names],
        "negatives": [
            Arm(f"{count} negatives", {"head.negatives": count}, PAPERS_NEGATIVES.get(count, ""))
            for count in choice.negatives
        ],
        "choices": [
            *(
                Arm(
                    f"{'a' if logit else 'no'} background logit, negatives from {source.replace('_', ' ')}",
                    {"head.background_logit": logit, "head.negatives_from": source},
                )
                for logit in (True, False)
                for source in ("other_contexts", "other_classes")
            ),
            Arm("unnamed objects as background", as_background),
            Arm("the same, for Tuple Faster R-CNN", as_background | tuples),
        ],
    }
    return {name: arms[name] for name in TITLES if name in choice.experiments}
