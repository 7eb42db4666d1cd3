"""`showtell detect` and `showtell objects`."""

import json
import re
from collections import Counter, deque
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict
from itertools import count, starmap
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import TYPE_CHECKING, Annotated, Any

import typer

from showtell.assets.errors import ShowtellError
from showtell.assets.objects.phrases import some_of
from showtell.pipelines.commands.arguments import HERE, AsJson, ProjectFolder, open_for, open_project, tell
from showtell.pipelines.commands.outputs import keep_out_of_library
from showtell.pipelines.printing import as_columns

if TYPE_CHECKING:
    from PIL import Image

    from showtell.assets.cobe.origin import Origin
    from showtell.assets.objects.finder import Detection, Label
    from showtell.assets.objects.search import Chosen, Found, IndexedObjects

app = typer.Typer(rich_markup_mode=None)

PICTURE_SUFFIXES, VIDEO_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp"), (".mp4",)
NUMBER = r" *-?[0-9]+(?:\.[0-9]*)?"
WITH_BOX = re.compile(rf"(.+)@({NUMBER}(?:,{NUMBER}){{3}})", re.DOTALL)


def as_row(found: Detection | Found) -> dict[str, Any]:
    return asdict(found) | {"labels": [label._asdict() for label in found.labels]}


def labels_text(labels: tuple[Label, ...]) -> str:
    return "; ".join(f"{label} {label.score:.2f}" for label in labels)


def box_text(box: tuple[float, ...]) -> str:
    return ",".join(f"{corner:.0f}" for corner in box)


def choose_checkpoint(checkpoint: Path | None, project: Path) -> Origin:
    from showtell.assets.cobe.origin import find_origin
    from showtell.assets.objects.checkpoint import promoted_origin
    from showtell.assets.settings.file import FILE_NAME

    if checkpoint and not (checkpoint / FILE_NAME).is_file():
        return find_origin(checkpoint, None)
    return promoted_origin(open_project(checkpoint or project))


def output_file(out: Path | None, source: Path, suffixes: tuple[str, ...]) -> Path:
    if out and out.suffix.lower() not in suffixes:
        raise ShowtellError(f"The name {out} must end in {' or '.join(suffixes)}.")
    names = (Path(f"{source.stem[:50]}-detected{f'-{n}' if n > 1 else ''}{suffixes[0]}") for n in count(1))
    return out or next(name for name in names if not name.exists())


@app.command()
def detect(
    source: Annotated[Path, typer.Argument(metavar="FILE", help="A picture or a video.")],
    tuples: Annotated[
        list[str] | None,
        typer.Option("--tuple", metavar="TEXT", help='Look only for this, as in "sliced onion". Repeatable.'),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="A new file for the drawing. By default NAME-detected, or with --json none."
        ),
    ] = None,
    checkpoint: Annotated[
        Path | None,
        typer.Option(help="A checkpoint's file or folder. By default the project's promoted one."),
    ] = None,
    min_score: Annotated[
        float | None, typer.Option(min=0, max=1, help="The least chance of being an object. By default 0.05.")
    ] = None,
    fps: Annotated[float, typer.Option(min=0.01, max=60, help="Pictures a second, of a video.")] = 5,
    project: ProjectFolder = HERE,
    as_json: AsJson = False,
) -> None:
    """Draw COBE's boxes and their (noun, context) labels on a picture or a video."""
    from showtell.assets.cobe.transfer import compute_of
    from showtell.assets.objects import drawing
    from showtell.assets.objects.finder import MIN_SCORE, ObjectFinder
    from showtell.assets.settings.file import FILE_NAME
    from showtell.assets.settings.schema import Frames
    from showtell.assets.videos.probe import VideoInfo

    origin, opened = choose_checkpoint(checkpoint, project), drawing.picture_or_video(source)
    is_video = isinstance(opened, VideoInfo)
    if out or not as_json:
        out = output_file(out, source, VIDEO_SUFFIXES if is_video else PICTURE_SUFFIXES)
        if is_video:
            here = open_project(project) if (project / FILE_NAME).is_file() else None
            for each in filter(None, (here, origin.project)):
                keep_out_of_library(out, each)
    with drawing.new_file(out) if out else nullcontext():
        finder = ObjectFinder(origin, compute_of(origin.project))
        words, seen = finder.vocabulary(tuples or ()), Counter[str]()

        def look(picture: Image.Image, when: dict[str, float]) -> list[Detection]:
            found = finder.detect(picture, words, MIN_SCORE if min_score is None else min_score)
            seen.update({str(each.labels[0]) for each in found})
            for each in found if as_json else ():
                print(json.dumps(when | as_row(each)))
            return found

        if isinstance(opened, VideoInfo):
            quality = (origin.project.settings.frames if origin.project else Frames()).jpeg_quality
            frames = drawing.frames_as_trained(source, opened, fps, quality)
            looked = ((frame, look(frame, {"time_s": round(n / fps, 3)})) for n, frame in enumerate(frames))
            if out:
                drawing.write_video(out, starmap(drawing.draw_detections, looked), fps, source, opened)
            else:
                deque(looked, maxlen=0)
            table: list[Sequence[object]] = [["label", "pictures"], *seen.most_common()]
        else:
            found = look(opened, {})
            if out:
                drawing.draw_detections(opened, found).save(out, quality=90)
            rows = ([box_text(each.box), f"{each.score:.2f}", labels_text(each.labels)] for each in found)
            table = [["box", "score", "labels"], *rows]
    if not seen:
        tell(f"Nothing was found. This checkpoint was trained on: {some_of(finder.nouns)}.")
    elif not as_json:
        print(as_columns(table))
    if out:
        tell(f"Wrote {out}")


def as_chosen(text: str) -> Chosen:
    from showtell.assets.objects.picture_files import open_picture
    from showtell.assets.objects.search import OBJECT_ID, Shown

    if OBJECT_ID.fullmatch(text):
        return text
    boxed = None if Path(text).is_file() else WITH_BOX.fullmatch(text)
    if not Path(file := boxed[1] if boxed else text).is_file():
        raise ShowtellError(f"{text} is neither an object's id, nor a picture, nor PICTURE@X0,Y0,X1,Y1.")
    return Shown(open_picture(file), [float(corner) for corner in boxed[2].split(",")] if boxed else None)


def sheet_of(indexed: IndexedObjects, asked: dict[str, Chosen], results: list[Found]) -> bytes:
    from showtell.assets.sheets import Tile, contact_sheet

    def tile(chosen: Chosen, caption: str) -> Tile:
        (picture, box), [label] = indexed.show(chosen), indexed.describe(chosen, 1)
        return Tile(picture, caption, [(box, f"{label} {label.score:.2f}")])

    tiles = [tile(chosen, f"Asked: {option}") for option, chosen in asked.items()]
    tiles += [
        tile(each.id, f"{n}. {each.id}\n{each.time_s} s, {each.video}") for n, each in enumerate(results, 1)
    ]
    return contact_sheet(tiles)


def write_sheet(jpeg: bytes, sheet: Path | None) -> None:
    from showtell.assets.objects.drawing import new_file

    if sheet:
        with new_file(sheet):
            sheet.write_bytes(jpeg)
    else:
        with NamedTemporaryFile(prefix="showtell-objects-", suffix=".jpg", delete=False) as file:
            file.write(jpeg)
    tell(f"Sheet: {sheet or file.name}")


def object_option(help: str) -> Any:
    return typer.Option(metavar="OBJECT", help=help)


@app.command()
def objects(
    text: Annotated[str | None, typer.Argument(help='An object in words, as in "sliced onion".')] = None,
    like: Annotated[str | None, object_option("Find objects like this one.")] = None,
    minus: Annotated[str | None, object_option("With --like and --plus, an analogy.")] = None,
    plus: Annotated[str | None, object_option("Cut dough, less dough, plus fish: cut fish.")] = None,
    describe: Annotated[str | None, object_option("Put this object in words.")] = None,
    top: Annotated[int, typer.Option(min=1, help="How many results.")] = 10,
    video: Annotated[str | None, typer.Option(help="Search only this video of the library.")] = None,
    sheet: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="A new JPEG of the results. By default a temporary one, or with --json none."
        ),
    ] = None,
    project: ProjectFolder = HERE,
    as_json: AsJson = False,
) -> None:
    """Search the library for objects: by words, by example or by analogy.

    An OBJECT is the id of an earlier result, a picture, or a box in one: PICTURE@X0,Y0,X1,Y1.
    """
    from showtell.assets.objects.search import ObjectSearch

    if [text, like, describe].count(None) != 2:
        raise ShowtellError("Give one of TEXT, --like and --describe.")
    if (minus, plus) != (None, None) and None in (like, minus, plus):
        raise ShowtellError("An analogy needs all of --like, --minus and --plus.")
    if sheet:
        output_file(sheet, sheet, PICTURE_SUFFIXES[:2])
    given = {"like": like, "minus": minus, "plus": plus, "describe": describe}
    asked = {option: as_chosen(value) for option, value in given.items() if value is not None}
    indexed, results = ObjectSearch(open_for(project, "object_index")).current(), []
    if describe is not None:
        labels = indexed.describe(asked["describe"], top)
        rows, table = [label._asdict() for label in labels], [[str(x), f"{x.score:.3f}"] for x in labels]
        table.insert(0, ["label", "score"])
    else:
        if text is not None:
            results = indexed.find(text, top, video)
            for note in indexed.notes(text):
                tell(f"Warning: {note}")
        elif minus is not None:
            results = indexed.analogy(asked["like"], asked["minus"], asked["plus"], top, video)
        else:
            results = indexed.like(asked["like"], top, video)
        rows, table = list(map(as_row, results)), [["id", "score", "video", "seconds", "labels"]]
        table += [
            [x.id, f"{x.score:.3f}", x.video, f"{x.start_s} to {x.end_s}", labels_text(x.labels)]
            for x in results
        ]
    if not rows:
        return tell("Nothing was found.")
    print("\n".join(map(json.dumps, rows)) if as_json else as_columns(table))
    if sheet or not as_json:
        write_sheet(sheet_of(indexed, asked, results), sheet)
