"""From the reports of an experiment's runs to its table, and to the curve of mAP against steps."""

import io
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from showtell.assets.store.folder import Row
from showtell.pipelines.cobe_experiments.plan import PAPERS_COLUMN, Arm
from showtell.pipelines.trials import as_markdown

Report = dict[str, Any]
Results = Sequence[tuple[Arm, Sequence[Report]]]  # a report for each seed

GUESS = "found noun, random context"
CURVE, CURVE_TITLE = "steps.png", "Val mAP against training steps"


def over_seeds(scores: Sequence[float | None]) -> str:
    """The mean, and with several seeds each one's score."""
    if not (known := [score for score in scores if score is not None]):
        return ""
    each = f" ({', '.join(f'{score:.1f}' for score in known)})" if len(known) > 1 else ""
    return f"{fmean(known):.1f}{each}"


def figures_of(experiment: str, report: Report) -> dict[str, float | None]:
    test = report["test"]
    if experiment == "held_out":
        guess = report["baselines"][GUESS].get("held-out mAP")
        return {"held-out mAP": test.get("held-out mAP"), GUESS: guess, "seen mAP": test.get("seen mAP")}
    if experiment == "nouns":
        return {"noun mAP": test["noun mAP"]}
    # A setting is chosen on val.
    return {"mAP": test["mAP"], "val mAP": report["training"].get("val mAP")}


def labelled_subsets(results: Results) -> dict[str, set[tuple[str, str]]]:
    """By column, the tuples whose context one classifier has a label for."""
    subsets = {}
    for arm, (report, *_) in results:
        if name := arm.settings.get("classifier"):
            known = {(row["noun"], row["context"]) for row in report["tuples"] if row["has label"]}
            subsets[f"mAP on the {len(known)} tuples that {name} knows"] = known
    return subsets


def map_on(report: Report, tuples: set[tuple[str, str]]) -> float | None:
    precisions = [row["AP"] for row in report["tuples"] if (row["noun"], row["context"]) in tuples]
    return fmean(precisions) if precisions else None


def table_of(experiment: str, results: Results) -> list[Row]:
    rows, subsets = [], labelled_subsets(results)
    for arm, reports in results:
        figures = [
            figures_of(experiment, report) | {name: map_on(report, some) for name, some in subsets.items()}
            for report in reports
        ]
        row = {"run": arm.title} | {name: over_seeds([one[name] for one in figures]) for name in figures[0]}
        row |= {PAPERS_COLUMN[experiment]: arm.paper} if experiment in PAPERS_COLUMN else {}
        rows.append(row | {"reports": " ".join(report["name"] for report in reports)})
    return rows


def curve_rows(curves: Mapping[str, Sequence[Mapping[str, float]]]) -> list[Row]:
    """From each run's val mAP by step, one mapping for each seed."""
    steps = sorted({step for seeds in curves.values() for curve in seeds for step in curve}, key=int)
    return [
        {"step": int(step)}
        | {title: over_seeds([curve.get(step) for curve in seeds]) for title, seeds in curves.items()}
        for step in steps
    ]


def plot_curves(curves: Mapping[str, Sequence[Mapping[str, float]]]) -> bytes:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes = figure.subplots()
    for colour, (title, seeds) in enumerate(curves.items()):
        for number, curve in enumerate(seeds):
            label = None if number else title
            axes.plot(list(map(int, curve)), list(curve.values()), "o-", color=f"C{colour}", label=label)
    axes.set(title="a line for each seed", xlabel="step", ylabel="val mAP")
    axes.legend()
    figure.savefig(png := io.BytesIO(), format="png", dpi=90)
    return png.getvalue()


def page_of(seeds: Sequence[int], held_out: Sequence[Sequence[str]], tables: Mapping[str, list[Row]]) -> str:
    parts = [f"Seeds: {', '.join(map(str, seeds))}. A score is their mean, with each seed's after it.\n"]
    parts += [f"Held out: {'; '.join(map(', '.join, held_out))}.\n"] if held_out else []
    parts += [f"## {title}\n\n{as_markdown(rows)}" for title, rows in tables.items()]
    parts += [f"![{CURVE_TITLE}]({CURVE})\n"] if CURVE_TITLE in tables else []
    return "\n".join(parts)
