"""Reads the names of a detector's classes."""

import re
from pathlib import Path
from typing import NamedTuple

from showtell.assets.annotations.box_file import one_spelling
from showtell.assets.annotations.documents import is_json, load_json, numbered_lines, read_document, reading
from showtell.assets.annotations.nouns import NounClass, read_noun_classes, spoken_order
from showtell.assets.errors import ShowtellError

FORMS = "Give one name a line, a JSON list, a COCO file or EPIC-KITCHENS' noun file."
NUMBERED = re.compile(r"\d+([.):]?\s|:)")
YAML_KEY = re.compile(r":( |$)")


class ClassList(NamedTuple):
    labels: dict[int, str]  # by the number that a detector trained on them gives
    nouns: tuple[NounClass, ...] = ()  # with their synonyms, from a noun file


def read_class_file(path: Path) -> ClassList:
    text = read_document(path)
    if is_json(path, text) or text.lstrip().startswith("["):
        names = names_in_json(path, text)
    else:
        # A spreadsheet may add quotes and empty cells.
        lines = (line.strip(',;\t "') for _, line in numbered_lines(text))
        names = [line for line in lines if line and not line.startswith("#")]
        if any(re.search(r"[,;\t]", name) for name in names):
            return read_noun_file(path)
        # Such a class would be taken in silence, and never be spoken.
        if any(map(YAML_KEY.search, names)) or (len(names) > 1 and all(map(NUMBERED.match, names))):
            raise ShowtellError(f"{path} has numbers or keys beside its names. {FORMS}")
    if not names:
        raise ShowtellError(f"{path} names no class. {FORMS}")
    return ClassList(dict(enumerate(map(label_of, names))))


def label_of(name: str) -> str:
    """A list made from EPIC-KITCHENS' classes keeps their keys, such as "board:chopping"."""
    return spoken_order(name) if ":" in name else " ".join(one_spelling(name).split())


def names_in_json(path: Path, text: str) -> list[str]:
    names = load_json(path, text)
    if isinstance(names, dict):
        if "categories" not in names:
            raise ShowtellError(f"{path} is JSON, but neither a list nor a COCO file. {FORMS}")
        with reading(path, "categories"):  # detectron2 numbers them in order of id
            names = [row["name"] for row in sorted(names["categories"], key=lambda row: int(row["id"]))]
    if not (isinstance(names, list) and all(isinstance(name, str) and name.strip() for name in names)):
        raise ShowtellError(f"{path} lists something other than names. {FORMS}")
    return names


def read_noun_file(path: Path) -> ClassList:
    try:
        nouns = sorted(read_noun_classes(path))
    except ShowtellError as error:
        raise ShowtellError(f"{str(error).rstrip('.')}. {FORMS}") from error
    if not nouns:
        raise ShowtellError(f"{path} names no class. {FORMS}")
    return ClassList({noun.id: noun.label for noun in nouns}, tuple(nouns))
