"""Contact sheets: small pictures in rows, with their boxes and a caption."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

from PIL import Image, ImageDraw, ImageFont, ImageOps

TILES = 24  # the most that a sheet shows
SHEET_WIDTH, TILE_HEIGHT, TILE_WIDTH, CAPTION_HEIGHT, GAP = 1200, 240, 392, 30, 6


@dataclass(frozen=True)
class Tile:
    picture: Image.Image
    caption: str
    boxes: Sequence[tuple[Sequence[float], str]] = ()  # corners and label


def draw_tile(tile: Tile) -> Image.Image:
    picture = ImageOps.contain(tile.picture, (TILE_WIDTH, TILE_HEIGHT))
    scale, font = picture.width / tile.picture.width, ImageFont.load_default(12)
    canvas = Image.new("RGB", (picture.width, TILE_HEIGHT + CAPTION_HEIGHT), "white")
    canvas.paste(picture)
    pen = ImageDraw.Draw(canvas)
    for corners, _ in tile.boxes:
        pen.rectangle([corner * scale for corner in corners], outline="cyan", width=2)
    for corners, label in tile.boxes:
        left = max(0, min(corners[0] * scale, picture.width - pen.textlength(label, font)))
        place = (left, max(0, corners[1] * scale - 14))
        pen.rectangle(pen.textbbox(place, label, font), fill="cyan")
        pen.text(place, label, "black", font)
    pen.multiline_text((1, TILE_HEIGHT + 1), tile.caption, "black", font, spacing=1)
    return canvas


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
    sheet.save(jpeg := io.BytesIO(), "JPEG", quality=80)
    return jpeg.getvalue()
