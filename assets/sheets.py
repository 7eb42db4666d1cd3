"""Contact sheets: small pictures in rows, with their boxes and a caption."""

import io
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution
from itertools import groupby

from PIL import Image, ImageDraw, ImageFont, ImageOps

TILES = 24  # the most that a sheet shows
SHEET_WIDTH, TILE_HEIGHT, TILE_WIDTH, CAPTION_HEIGHT, GAP = 1200, 240, 392, 30, 6
TRUE_COLOUR, FOUND_COLOUR = "#2fb5ff", "#ff9d2e"  # apart for colour-blind readers too

Labelled = Sequence[tuple[Sequence[float], str]]  # corners and label


@dataclass(frozen=True)
class Tile:
    picture: Image.Image
    caption: str
    boxes: Labelled = ()


@cache
def font_file() -> str:
    """Matplotlib's own font. Unlike Pillow's, it has accents, Greek and Cyrillic."""
    # Found without importing it, which takes longer than a short video's frames.
    return str(distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf"))


@cache
def drawable() -> frozenset[str]:
    """Without the scripts written from right to left, whose letters would come out in the wrong order."""
    from matplotlib.ft2font import FT2Font

    letters = map(chr, FT2Font(font_file()).get_charmap())
    return frozenset(c for c in letters if unicodedata.bidirectional(c) not in {"R", "AL"}) | {"\n"}


def legible(text: str) -> str:
    """With an ellipsis for each stretch that the font cannot draw."""
    if text.isascii() and text.replace("\n", "").isprintable():
        return text
    return "".join("".join(run) if known else "…" for known, run in groupby(text, drawable().__contains__))


def draw_boxes(
    picture: Image.Image, boxes: Labelled, scale: float, colour: str, size: int = 11, below: bool = False
) -> None:
    """`scale` takes the corners to this picture's pixels, and `size` is that of the labels."""
    pen, font = ImageDraw.Draw(picture), ImageFont.truetype(font_file(), size)
    scaled = [([x * scale for x in corners], legible(" ".join(label.split()))) for corners, label in boxes]
    for corners, _ in scaled:
        pen.rectangle(corners, outline=colour, width=size // 5)
    for (x0, y0, _, y1), label in scaled:
        width, height = pen.textlength(label, font) + size / 2, size * 1.25
        left = max(0, min(x0, picture.width - width))
        top = max(0, min(y1 if below else y0 - height, picture.height - height))
        pen.rectangle((left, top, left + width, top + height), fill=colour)
        pen.text((left + size / 4, top), label, "black", font)


def draw_tile(tile: Tile) -> Image.Image:
    picture = ImageOps.contain(tile.picture, (TILE_WIDTH, TILE_HEIGHT)).convert("RGB")
    draw_boxes(picture, tile.boxes, picture.width / tile.picture.width, "cyan")
    canvas = Image.new("RGB", (picture.width, TILE_HEIGHT + CAPTION_HEIGHT), "white")
    canvas.paste(picture)
    font = ImageFont.truetype(font_file(), 11)
    ImageDraw.Draw(canvas).text((1, TILE_HEIGHT + 1), legible(tile.caption), "black", font, spacing=2)
    return canvas


def as_jpeg(picture: Image.Image) -> bytes:
    picture.save(jpeg := io.BytesIO(), "JPEG", quality=80)
    return jpeg.getvalue()


def contact_sheet(tiles: Sequence[Tile]) -> bytes:
    """A JPEG."""
    placed, x, y = [], 0, 0
    for drawn in map(draw_tile, tiles):
        if x + drawn.width > SHEET_WIDTH:
            x, y = 0, y + drawn.height + GAP
        placed.append((drawn, (x, y)))
        x += drawn.width + GAP
    sheet = Image.new("RGB", (SHEET_WIDTH, y + TILE_HEIGHT + CAPTION_HEIGHT), "white")
    for drawn, corner in placed:
        sheet.paste(drawn, corner)
    return as_jpeg(sheet)
