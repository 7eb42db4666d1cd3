"""`showtell score`: anyone's predictions, scored as a report scores ours, and a checkpoint on other data."""

import enum
import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from showtell.assets.errors import ShowtellError
from showtell.pipelines.commands.arguments import HERE, AsJson, At, ProjectFolder, open_for, tell
from showtell.pipelines.printing import as_columns, kind_lines, report_text

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)

IouRule = enum.StrEnum("IouRule", ["gt", "ge"])
Split = enum.StrEnum("Split", ["train", "val", "test"])


def scores_text(scores: dict[str, float]) -> str:
    return as_columns([list(scores), [f"{value:.2f}" for value in scores.values()]])


@app.callback()
def score() -> None:
    """Score a file of predictions, or a checkpoint on other data, in percent."""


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
        print(scores_text(scores))
        print(f"{len(pairs.truths)} queries, with --iou-rule {iou_rule}.")


@app.command()
def objects(
    truth: Annotated[Path, typer.Argument(help="A COCO file, whose annotations may have `contexts`.")],
    predictions: Annotated[Path, typer.Argument(help="COCO results, with or without a `context` on each.")],
    skip_unknown: Annotated[
        bool,
        typer.Option("--skip-unknown", help="Leave out results for images or categories not in the truth."),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """mAP at IoU 0.5, over (noun, context) tuples and over nouns."""
    from showtell.assets.cobe.score_files import score_files

    scored = score_files(truth, predictions, skip_unknown)
    for note in scored.notes:
        tell(note)
    if as_json:
        print(json.dumps(scored.scores))
    else:
        print(scores_text(scored.scores), *kind_lines(scored.by_kind), sep="\n")
        print(f"{scored.images} images, at IoU 0.5.")


@app.command()
def checkpoint(
    checkpoint: Annotated[Path, typer.Argument(help="A project, or a COBE checkpoint's file or folder.")],
    project: ProjectFolder = HERE,
    truth: Annotated[
        Path | None, typer.Option(help="A COCO or EPIC-KITCHENS file of boxes, in place of a project.")
    ] = None,
    images: Annotated[
        Path | None, typer.Option(help="Its pictures. By default images/ beside it, or else its own folder.")
    ] = None,
    at: At = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new folder for the report's files.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """COBE on another project's test videos or on pictures, over the tuples that both have."""
    from fsspec.implementations.local import LocalFileSystem

    from showtell.assets.cobe.origin import find_origin
    from showtell.assets.cobe.transfer import transfer_report, truth_of_file, truth_of_project
    from showtell.assets.report_summary import PAGE
    from showtell.assets.store.folder import Folder

    if images and not truth:
        raise ShowtellError("--images names the pictures of a file given with --truth.")
    if out and out.exists() and (out.is_file() or any(out.iterdir())):
        raise ShowtellError(f"{out} is not an empty folder. Name a new folder.")
    origin = find_origin(checkpoint, at)
    if truth:
        frames, host = truth_of_file(truth, images, tell), origin.project
    else:
        host = open_for(project, "cobe_shards")
        frames = truth_of_project(host)
    with TemporaryDirectory() as scratch:
        result = Folder(LocalFileSystem(), str(out.resolve()) if out else scratch)
        report = transfer_report(origin, frames, by_name=bool(truth), host=host, result=result)
    report |= {"page": f"{result.path}/{PAGE}"} if out else {}
    if as_json:
        print(json.dumps(report))
    else:
        shared = "Shared {unit}: {both}, of the checkpoint's {checkpoint} and the truth's {truth}."
        print(shared.format(**report["shared"]), report_text("cobe", report), sep="\n")
