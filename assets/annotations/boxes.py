"""Reads labelled boxes from any of the supported formats, recognised by content."""

from collections.abc import Sequence
from pathlib import Path

from showtell.assets.annotations.box_file import BoxedFrame, BoxedObject, BoxFile
from showtell.assets.annotations.coco_boxes import COCO_KEYS, read_coco_boxes
from showtell.assets.annotations.documents import is_json, parse_json, read_document
from showtell.assets.annotations.epic_boxes import read_epic_boxes
from showtell.assets.annotations.nouns import NounClass
from showtell.assets.annotations.youcook2_boxes import read_youcook2_boxes
from showtell.assets.errors import ShowtellError

__all__ = ["BoxFile", "BoxedFrame", "BoxedObject", "read_boxes"]


def read_boxes(path: Path, nouns: Sequence[NounClass] = (), derive_contexts: bool = False) -> BoxFile:
    """`nouns` name the classes of an EPIC-KITCHENS file; the other formats name their own.

    `derive_contexts` gives boxes that have none those of EPIC's actions, or of YouCook2's sentences.
    """
    text = read_document(path)
    if not is_json(path, text):
        return read_epic_boxes(path, text, nouns, derive_contexts)
    document = parse_json(path, text)
    if "database" in document:
        return read_youcook2_boxes(path, document, derive_contexts)
    if document.keys() >= COCO_KEYS:
        return read_coco_boxes(path, document)
    raise ShowtellError(f"{path}: expected COCO (images, annotations, categories) or YouCook2 (database)")
