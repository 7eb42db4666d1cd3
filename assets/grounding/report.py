import io
import textwrap
from typing import Any

import numpy as np

from showtell.assets.fitting import WEIGHTS
from showtell.assets.grounding.dataset import GroundingData
from showtell.assets.reports import EXAMPLES, make_report
from showtell.assets.shards.reader import Shards
from showtell.assets.stage import Outcome
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder, Row
from showtell.models.grounding.metrics import fixed_guesses, overlaps, score_moments

EXAMPLES_SHOWN = 12


def report(step: Step) -> Outcome:
    def evaluate(shards: Shards, result: Folder) -> dict[str, Any]:
        if not shards.live("test"):
            return {"message": "There is no score, since no test video has a sentence to look for."}
        with step.loading():
            from showtell.models.grounding.grounder import ground_all
            from showtell.models.grounding.loading import load_grounder

            grounder = load_grounder(
                step.result("grounding_checkpoint").read(WEIGHTS), step.compute, step.relocate
            )
        data = GroundingData(shards, grounder.card["features"])
        queries = data.queries("test")
        guesses, truths = ground_all(grounder, queries, data.timeline), [query.spans for query in queries]
        fixed = np.array(
            fixed_guesses([np.divide(q.spans[0], q.duration_s).tolist() for q in data.queries("train")])
        )
        blind = [(fixed * query.duration_s).tolist() for query in queries]

        predictions: list[Row] = [
            {
                "video": data.rows[query.video]["video"],
                "sentence": query.sentence,
                "duration_s": query.duration_s,
            }
            | {"truth": query.spans, "guesses": np.round(spans, 3).tolist()}
            | {"iou": round(float(overlaps(spans[:1], query.spans).max(initial=0)), 3)}
            for query, spans in zip(queries, guesses, strict=True)
        ]
        result.write_json("predictions.json", predictions)
        ranked = sorted(predictions, key=lambda row: -row["iou"])
        examples = [ranked[i] for i in np.unique(np.linspace(0, len(ranked) - 1, EXAMPLES_SHOWN, dtype=int))]
        result.write(EXAMPLES, plot_examples(examples))
        return {
            "test": score_moments(guesses, truths),
            "baselines": {"fixed position": score_moments(blind, truths)},
            "samples": {"queries": len(queries), "videos": len(shards.videos("test"))},
            "examples": examples,
        }

    return make_report(step, "grounding", evaluate, advice=[])


def plot_examples(examples: list[Row]) -> bytes:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 0.9 + 0.4 * len(examples)), layout="constrained")
    axes = figure.subplots()
    for row, example in enumerate(examples):
        for spans, top, colour in ((example["truth"], -0.35, "green"), (example["guesses"][:1], 0, "orange")):
            shares = [np.array([span[0], span[1] - span[0]]) / example["duration_s"] for span in spans]
            axes.broken_barh([tuple(share) for share in shares], (row + top, 0.35), color=colour)
    sentences = [textwrap.shorten(example["sentence"], 60, placeholder="...") for example in examples]
    axes.set_yticks(range(len(examples)), sentences, parse_math=False)
    axes.set(
        xlim=(0, 1), xlabel="share of the video", title="Truth (green) and first guess, from best to worst"
    )
    axes.invert_yaxis()
    figure.savefig(jpeg := io.BytesIO(), format="jpeg", dpi=90)
    return jpeg.getvalue()
