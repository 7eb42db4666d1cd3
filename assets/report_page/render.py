import base64
import hashlib
import json
import mimetypes
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader

from showtell.assets.fitting import CURVES
from showtell.assets.sheets import FOUND_COLOUR, TRUE_COLOUR
from showtell.assets.store.folder import Folder

MODELS = {
    "grounding": {
        "title": "Grounding",
        "task": "Finding the moment that a sentence describes",
        "metric": "mIoU",
    },
    "cobe": {"title": "COBE", "task": "Detecting objects with their state and context", "metric": "mAP"},
}


def render_page(model: str, report: dict[str, Any], result: Folder) -> str:
    """`result` holds the pictures that the report names. docs/reports.md lists the report's keys."""

    def inline(name: str) -> str:
        return f"data:{mimetypes.guess_type(name)[0]};base64,{base64.b64encode(result.read(name)).decode()}"

    loader = FileSystemLoader(Path(__file__).parent)
    templates = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    templates.filters |= {"inline": inline, "points": points, "clock": clock, "plain": plain, "each": each}
    style = templates.get_template("style.html").render(true_colour=TRUE_COLOUR, found_colour=FOUND_COLOUR)
    page = templates.get_template("page.html").render(
        report=report,
        model=MODELS[model],
        curves=CURVES if result.has(CURVES) else None,
        style=style,
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
    )
    return page.encode(errors="replace").decode()  # a file name need not be valid Unicode


def each(rows: Iterable[dict[str, Any]], key: str) -> list[Any]:
    """Jinja's own `map` would split a key such as R1@0.5 at its dot."""
    return [row[key] for row in rows]


def points(value: float, signed: bool = False) -> str:
    return format(value, "+.2f" if signed and value else ".2f").replace("-", "−")


def clock(time_s: float) -> str:
    """As a player shows it."""
    minutes, seconds = divmod(round(max(0, time_s), 1), 60)
    hours, minutes = divmod(int(minutes), 60)
    return (f"{hours}:{minutes:02d}" if hours else str(minutes)) + f":{seconds:04.1f}".removesuffix(".0")


def plain(value: object) -> str:
    """A setting, much as showtell.toml writes it."""
    return value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False, default=str)
