"""`showtell score`: anyone's predictions, scored as a report scores ours. It needs no project."""

import enum
import json
from pathlib import Path
from typing import Annotated

import typer

from showtell.pipelines.commands.arguments import AsJson, tell
from showtell.pipelines.printing import as_columns

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)

IouRule = enum.StrEnum("IouRule", ["gt", "ge"])
Split = enum.StrEnum("Split", ["train", "val", "test"])


@app.callback()
def score() -> None:
    """Score a file of predictions, in percent."""


@app.command()
def moments(
    truth: Annotated[Path, typer.Argument(help="An annotation file, or a folder of split files.")],
    predictions: Annotated[Path, typer.Argument(help="JSON lines, a report's predictions.json, or a table.")],
    iou_rule: Annotated[
        IouRule, typer.Option(help="A hit's IoU is above the threshold, or at least it as in QVHighlights.")
    ] = IouRule.gt,
    split: Annotated[
        Split | None, typer.Option(help="Where the truth has several. By default, test.")
    ] = None,
    allow_missing: Annotated[
        bool, typer.Option("--allow-missing", help="Count a query without a prediction as a miss.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """R@1 and R@5 at each IoU, mean IoU and mAP."""
    from showtell.assets.annotations.pairing import pair_files
    from showtell.models.grounding.metrics import score_moments

    pairs = pair_files(truth, predictions, split, allow_missing)
    scores = score_moments(pairs.guesses, pairs.truths, "ge" if iou_rule == "ge" else "gt")
    for note in pairs.notes:
        tell(note)
    if as_json:
        print(json.dumps(scores))
    else:
        print(as_columns([list(scores), [f"{value:.2f}" for value in scores.values()]]))
        print(f"{len(pairs.truths)} queries, with --iou-rule {iou_rule}.")
