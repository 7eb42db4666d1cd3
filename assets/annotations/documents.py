"""Opens annotation files, and turns what is wrong in one into a message with its name, place and cause."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from showtell.assets.errors import BadFile, ShowtellError
from showtell.assets.text_files import read_text


@contextmanager
def reading(path: Path, place: str) -> Iterator[None]:
    """Wraps the reading of one record. `place` is its line, or in JSON its key."""
    try:
        yield
    except KeyError as error:
        raise ShowtellError(f"{path}, {place}: {error} is missing") from error
    except json.JSONDecodeError as error:
        raise ShowtellError(f"{path}, {place}: not valid JSON ({error.msg})") from error
    except (ValueError, TypeError, AttributeError, IndexError, ArithmeticError) as error:
        raise ShowtellError(f"{path}, {place}: {error}") from error


def read_document(path: Path) -> str:
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise ShowtellError(f"{path} is a workbook: save its sheet as CSV")
    try:
        text = read_text(path)
    except BadFile as error:  # no video is at fault, so nothing may be set aside
        raise ShowtellError(str(error)) from error
    except OSError as error:
        raise ShowtellError(f"{path}: {error.strerror}") from error
    if not text.strip():
        raise ShowtellError(f"{path} is empty")
    return text


def is_json(path: Path, text: str) -> bool:
    """The suffix counts too, so that a damaged JSON file is not reported as a table without a header."""
    return text.lstrip().startswith("{") or path.suffix.lower() == ".json"


def numbered_lines(text: str) -> list[tuple[str, str]]:
    lines = text.split("\n")  # not splitlines, which also cuts at separators inside a sentence
    return [(f"line {number}", line.strip()) for number, line in enumerate(lines, 1) if line.strip()]


def load_json(path: Path, text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise ShowtellError(f"{path}, {place}: not valid JSON ({error.msg})") from error


def parse_json(path: Path, text: str) -> dict[str, Any]:
    document = load_json(path, text)
    if not isinstance(document, dict):
        raise ShowtellError(f"{path}, line 1: expected an object in braces. Is this a list of results?")
    return document
