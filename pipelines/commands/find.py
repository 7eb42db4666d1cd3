"""`showtell find`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from showtell.assets.errors import ShowtellError
from showtell.assets.search.limits import check_query
from showtell.pipelines.commands.arguments import HERE, AsJson, ProjectFolder, open_for, tell
from showtell.pipelines.commands.outputs import keep_out_of_library, library_folder
from showtell.pipelines.printing import as_columns

if TYPE_CHECKING:
    from showtell.assets.project import Project
    from showtell.assets.search.ranking import Moment

app = typer.Typer(rich_markup_mode=None)

WORDS_SHOWN = 70  # characters


def choose_video(project: Project, given: str) -> str | Path:
    """A path within the library's folder, or else a file to be read now."""
    from showtell.assets.videos.library import ids_by_path
    from showtell.assets.videos.scan import content_id

    library = project.store.require("videos")
    ids = {path: video for path, video in ids_by_path(library).items() if video not in library.set_aside}
    file = Path(given)
    if not file.is_file():
        if given in ids:
            return given
        raise ShowtellError(f"{given} is neither a file nor a usable video of the library.")
    folder, place = library_folder(project), file.parent.resolve() / file.name  # the file may be a link
    name = place.relative_to(folder).as_posix() if folder and place.is_relative_to(folder) else None
    return name if name and name in ids and ids[name] == content_id(file) else file


def write_clips(project: Project, moments: list[Moment], folder: Path) -> dict[int, Path]:
    """By rank. A video that cannot be cut is told of, and costs no other its clip."""
    from showtell.assets.search.clips import write_clip
    from showtell.assets.videos.library import read_library
    from showtell.assets.videos.probe import probe
    from showtell.assets.videos.process import Interrupted

    library, paths = read_library(project.store.require("videos")), {}
    for rank, moment in enumerate(moments, 1):
        video = library.get(moment.video_id)
        try:
            source = project.videos.fetch(video.file) if video else Path(moment.video)
            paths[rank] = write_clip(source, video.info if video else probe(source), moment, folder, rank)
        except Interrupted:
            raise
        except ShowtellError as error:
            tell(str(error))
    return paths


def as_table(moments: list[Moment]) -> str:
    def clock(time_s: float) -> str:
        minutes, seconds = divmod(round(time_s, 1), 60)
        return f"{minutes:.0f}:{seconds:04.1f}"

    def short(text: str) -> str:
        return text if len(text) <= WORDS_SHOWN else f"{text[: WORDS_SHOWN - 3]}..."

    rows = ([f"{m.score:.2f}", m.video, clock(m.start_s), clock(m.end_s), short(m.text)] for m in moments)
    return as_columns([["score", "video", "from", "to", "narration"], *rows])


@app.command()
def find(
    text: Annotated[str, typer.Argument(help='What happens, as in "crack the eggs".')],
    video: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="Only this video: any file, or a path within the videos folder."),
    ] = None,
    top: Annotated[int, typer.Option(metavar="N", help="How many moments.")] = 10,
    clips: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write each moment there as an MP4.")
    ] = None,
    project: ProjectFolder = HERE,
    as_json: AsJson = False,
) -> None:
    """Find the moments that a sentence describes, by what is said and what is seen."""
    check_query(text, top)
    opened = open_for(project, "narration_index")
    if clips:
        keep_out_of_library(clips, opened)
        if clips.is_file():
            raise ShowtellError(f"{clips} is a file. --clips names a folder.")
    chosen = None if video is None else choose_video(opened, video)
    from showtell.assets.search.moments import MomentSearch  # here, so that a mistake is told at once

    search = MomentSearch(opened)
    found = (
        search.find_outside(text, chosen, top) if isinstance(chosen, Path) else search.find(text, top, chosen)
    )
    for note in search.notes():
        tell(note)
    paths = write_clips(opened, found, clips) if clips else {}
    if not found:
        tell("Nothing was found.")
    elif as_json:
        for rank, moment in enumerate(found, 1):
            row = {key: round(v, 3) if isinstance(v, float) else v for key, v in asdict(moment).items()}
            print(json.dumps(row | ({"clip": str(paths[rank])} if rank in paths else {})))
    else:
        print(as_table(found))
    if paths:
        tell(f"Wrote {len(paths)} {'clip' if len(paths) == 1 else 'clips'} to {clips}.")
    if clips and len(paths) < len(found):
        raise ShowtellError(f"{len(found) - len(paths)} of the {len(found)} clips could not be cut.")
