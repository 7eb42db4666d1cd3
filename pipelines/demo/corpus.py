"""Writes the demo's files.

videos/     narrated videos: all that the two models learn from
truth/      exact moments and boxes of the test videos, for scoring alone
labelled/   other videos, with the labels that C3D and the detector are trained on
"""

import csv
import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from random import Random

import ffmpeg

from showtell.assets.errors import ShowtellError
from showtell.assets.progress import track
from showtell.assets.store.incremental import mapper
from showtell.models.cores import usable_cores
from showtell.pipelines.demo.drawing import Box, draw_frame
from showtell.pipelines.demo.narrator import narrate, save_subtitles
from showtell.pipelines.demo.script import FPS, HEIGHT, NOUNS, WIDTH, Food, Scene, write_script

Scripts = dict[str, list[Scene]]
BOX_COLUMNS = ["noun_class", "noun", "participant_id", "video_id", "frame", "bounding_boxes", "contexts"]
PARTICIPANT = "P01"


@dataclass(frozen=True)
class CorpusSize:
    narrated: int  # train and val
    test: int
    labelled: int


def write_video(path: Path, script: list[Scene]) -> None:
    source = ffmpeg.input("pipe:", format="rawvideo", pix_fmt="rgb24", s=f"{WIDTH}x{HEIGHT}", framerate=FPS)
    # One thread, so that the bytes, and with them the splits, do not depend on the number of cores.
    output = source.output(f"file:{path}", vcodec="libx264", pix_fmt="yuv420p", preset="superfast", threads=1)
    try:
        encoder = output.global_args("-v", "error").run_async(
            pipe_stdin=True, pipe_stderr=True, overwrite_output=True
        )
    except FileNotFoundError as error:
        raise ShowtellError("ffmpeg is not on the PATH. Install it, or activate .venv.") from error
    with suppress(BrokenPipeError):  # ffmpeg has stopped, and says why below
        for index in range(round(script[-1].end_s * FPS)):
            encoder.stdin.write(draw_frame(script, index / FPS)[0].tobytes())
    _, complaint = encoder.communicate()
    if encoder.returncode:
        raise ShowtellError(f"ffmpeg could not write {path}: {complaint.decode(errors='replace').strip()}")


def write_csv(path: Path, header: list[str], rows: Iterable[list[object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])


def epic_frame(second: int) -> int:
    return second * 60 + 1  # EPIC-KITCHENS counts from 1, at 60 a second


def box_rows(video: str, second: int, boxes: dict[Food, Box]) -> list[list[object]]:
    frame = f"{epic_frame(second):06d}"
    return [
        [NOUNS.index(f.noun) + 1, f.noun, PARTICIPANT, video, frame, [(y0, x0, y1 - y0, x1 - x0)], [f.state]]
        for f, (x0, y0, x1, y1) in boxes.items()
    ]


def write_truth(folder: Path, scripts: Scripts) -> None:
    moments, boxes = {}, []
    for name, script in scripts.items():
        acts = [act for scene in script for act in scene.acts]
        moments[name] = {
            "duration": script[-1].end_s,
            "timestamps": [[act.start_s, act.end_s] for act in acts],
            "sentences": [f"{act.verb} the {act.food.state} {act.food.noun}" for act in acts],
        }
        for second in range(1, int(script[-1].end_s), 4):
            boxes += box_rows(name, second, draw_frame(script, second)[1])
    (folder / "moments/test.json").write_text(json.dumps(moments), encoding="utf-8")
    write_csv(folder / "boxes/test.csv", BOX_COLUMNS, boxes)


def write_labels(folder: Path, scripts: Scripts) -> None:
    clips: list[list[object]] = []
    boxes = []
    for name, script in scripts.items():
        images = folder / "images" / PARTICIPANT / name
        images.mkdir(parents=True, exist_ok=True)
        for scene in script:
            [act] = scene.acts
            clips.append([name, scene.start_s, act.start_s, "wait"])
            clips.append([name, act.start_s, act.end_s, f"{act.verb} {act.food.noun}"])
            for second in (int(scene.start_s), int(act.start_s) + 2):
                picture, found = draw_frame(script, second)
                picture.save(images / f"{epic_frame(second):010d}.jpg", quality=85)
                boxes += box_rows(name, second, found)
    write_csv(folder / "clips.csv", ["video", "start", "end", "sentence"], clips)
    write_csv(folder / "boxes.csv", BOX_COLUMNS[:-1], (row[:-1] for row in boxes))
    nouns: list[list[object]] = [[index, noun, [noun]] for index, noun in enumerate(["Nothing", *NOUNS])]
    write_csv(folder / "nouns.csv", ["noun_id", "class_key", "nouns"], nouns)


def write_corpus(folder: Path, size: CorpusSize, seed: int, shuffle_narration: bool) -> None:
    for part in ("videos", "labelled/videos", "truth/moments", "truth/boxes"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    rng = Random(seed)
    library = {f"recipe_{n:03d}": write_script(rng, 2, 3) for n in range(size.test + size.narrated)}
    labelled = {f"{PARTICIPANT}_{n + 1:02d}": write_script(rng, 8, 1) for n in range(size.labelled)}

    films = {folder / f"videos/{name}.mp4": script for name, script in library.items()}
    films |= {folder / f"labelled/videos/{name}.mp4": script for name, script in labelled.items()}
    with mapper(min(8, usable_cores())) as each:
        list(track(each(write_video, films, films.values()), "demo videos", len(films)))

    narrations = [narrate(script, rng) for script in library.values()]
    if shuffle_narration:
        narrations = narrations[1:] + narrations[:1]
    for name, sentences in zip(library, narrations, strict=True):
        save_subtitles(sentences, folder / f"videos/{name}.mp4", rng)
    write_truth(folder / "truth", dict(list(library.items())[: size.test]))
    write_labels(folder / "labelled", labelled)
