"""EPIC-KITCHENS' noun classes."""

from pathlib import Path
from typing import NamedTuple

from showtell.assets.annotations.box_file import one_spelling
from showtell.assets.annotations.documents import read_document, reading
from showtell.assets.annotations.tables import list_cell, read_rows, whole_number


class NounClass(NamedTuple):
    id: int
    label: str  # in spoken order: "chopping board"
    synonyms: tuple[str, ...]  # as the file lists them, noise and all, in spoken order and without the label


def read_noun_classes(path: Path) -> list[NounClass]:
    required = {"noun_id": ("id",), "class_key": ("key",)}
    classes: dict[int, NounClass] = {}
    for row in read_rows(path, read_document(path), required, {"nouns": ("instances",)}):
        with reading(path, row.place):
            noun_id, label = whole_number(row.cells, "noun_id"), spoken_order(row.cells["class_key"])
            if not label or noun_id in classes:
                raise ValueError(f"class {noun_id} " + ("is listed twice" if label else "has no name"))
            names = dict.fromkeys(map(spoken_order, list_cell(row.cells.get("nouns", ""))))
            classes[noun_id] = NounClass(noun_id, label, tuple(n for n in names if n not in ("", label)))
    return [noun for noun in classes.values() if noun.label != "nothing"]


def spoken_order(key: str) -> str:
    """EPIC puts the head noun first: "board:chopping"."""
    head, *modifiers = one_spelling(key).lower().split(":")
    return " ".join(" ".join((*modifiers, head)).split())
