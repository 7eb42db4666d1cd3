"""Finds the annotation files in a folder, and tells their splits from their names."""

import re
from pathlib import Path

from showtell.assets.annotations.moment_file import SPLIT_NAMES, Split
from showtell.assets.errors import ShowtellError
from showtell.assets.source_files import is_file

_SUFFIXES = (".json", ".jsonl", ".csv", ".tsv", ".txt")
# These patterns see a name as its lower-case words and numbers, with spaces between.
# Whole names that the public sets publish beside their labels. A user's file may hold any of the words.
_NOT_LABELS = re.compile(
    r"licen[cs]e|readme|durations|(train|val|test) ids|class file|speech sentences|charades v 1 .*"
    r"|.*\b(val|test) preds( metrics( raw)?)?"
    r"|epic .*\b(classes( v 2)?|info|correspondence|invalid labels|many shot \w+|descriptions|timestamps)"
    r"|highlight test release|youcookii .* segments only|yc 2 bb public test annotations"  # without answers
)
_BOXES = re.compile(r"^(yc 2 bb|instances|boxes)\b|\b(object labels|(train|val|test|bounding) boxes)\b")
_COCO_CAPTIONS = re.compile(r"captions( (train|val) \d{4})?")  # published beside the boxes, and without times


def split_files(location: Path, boxes: bool = False) -> list[tuple[Path, Split | None]]:
    """Each file with the split that its name gives. `boxes` picks where a folder has moments and boxes."""
    if location.is_file():
        return [(location, _split(location))]
    if not location.is_dir():
        raise ShowtellError(f"{location}: no such annotation file or folder")
    files = _chosen(_readable(location), boxes)
    if not files:
        raise ShowtellError(
            f"{location} holds no annotation files: expected names like train.csv, val.json or test.jsonl"
        )
    if len(files) > 1 and sum(bool(_splits_named(path)) for path in files) == 1:
        # The folder is not laid out by split, so "taste test" is a title. "test set" still names one.
        return [(path, _split(Path(path.name.split()[0]))) for path in files]
    return [(path, _split(path)) for path in files]


def skipped_files(location: Path, boxes: bool = False) -> list[str]:
    """The names of the files with a readable suffix that `split_files` passes over."""
    files = _readable(location) if location.is_dir() else []
    return sorted(path.name for path in set(files) - set(_chosen(files, boxes)))


def _readable(folder: Path) -> list[Path]:
    return [
        path
        for path in sorted(folder.iterdir())
        if is_file(path) and path.suffix.lower() in _SUFFIXES and not path.name.startswith((".", "~$"))
    ]


def _chosen(files: list[Path], boxes: bool) -> list[Path]:
    files = [path for path in files if not _NOT_LABELS.fullmatch(_words(path))]
    if any(_BOXES.search(_words(path)) for path in files):
        files = [path for path in files if not _COCO_CAPTIONS.fullmatch(_words(path))]
    files = [path for path in files if bool(_BOXES.search(_words(path))) == boxes] or files
    # Beside other files, a .txt that names no split is taken for notes.
    return [path for path in files if path.suffix.lower() != ".txt" or _splits_named(path)] or files


def _words(path: Path) -> str:
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", path.stem)).lower()


def _splits_named(path: Path) -> set[Split]:
    words = _words(path).replace("trainval", "train val")
    if words == "val 2":  # ActivityNet Captions withholds its test labels, and papers test on these
        return {"test"}
    return {SPLIT_NAMES[word] for word in words.split() if word in SPLIT_NAMES}


def _split(path: Path) -> Split | None:
    named = _splits_named(path)
    return named.pop() if len(named) == 1 else None
