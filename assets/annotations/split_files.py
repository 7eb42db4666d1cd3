"""Finds the annotation files in a folder, and tells their splits from their names."""

import re
from pathlib import Path

from showtell.assets.annotations.moment_file import SPLIT_NAMES, Split
from showtell.assets.errors import ShowtellError

_SUFFIXES = (".json", ".jsonl", ".csv", ".tsv", ".txt")
# These patterns see a name as its lower-case words and numbers, with spaces between.
_NOT_LABELS = re.compile(
    r"\b(licen[cs]e|readme|pred(s|ictions?)?|results?|metrics|class(es)?|ids|info|correspondence|invalid"
    # Published beside the labels: test queries without their answers, and Charades' own action lists.
    r"|highlight test release|segments only|public test|test (s \d )?timestamps|charades v 1)\b"
)
_BOXES = re.compile(r"\b(bb|boxes|object labels|instances)\b")
_COCO_CAPTIONS = re.compile(r"captions( (train|val) \d{4})?")  # published beside the boxes, and without times


def split_files(location: Path, boxes: bool = False) -> list[tuple[Path, Split | None]]:
    """Each file with the split that its name gives. `boxes` picks where a folder has moments and boxes."""
    if location.is_file():
        return [(location, _split(location))]
    if not location.is_dir():
        raise ShowtellError(f"{location}: no such annotation file or folder")
    files = [
        path
        for path in sorted(location.iterdir())
        if path.is_file()
        and path.suffix.lower() in _SUFFIXES
        and not path.name.startswith((".", "~$"))
        and not _NOT_LABELS.search(_words(path))
    ]
    if any(_BOXES.search(_words(path)) for path in files):
        files = [path for path in files if not _COCO_CAPTIONS.fullmatch(_words(path))]
    files = [path for path in files if bool(_BOXES.search(_words(path))) == boxes] or files
    # Beside files that name a split, the rest are taken for notes.
    files = [path for path in files if _splits_named(path)] or files
    if not files:
        raise ShowtellError(
            f"{location} holds no annotation files: expected names like train.csv, val.json or test.jsonl"
        )
    return [(path, _split(path)) for path in files]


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
