"""Pictures of the demo's scenes, with the exact box of each food."""

import math
from functools import lru_cache
from random import Random

from PIL import Image, ImageDraw

from showtell.pipelines.demo.script import HEIGHT, WIDTH, Food, Scene

Colour = tuple[int, ...]
Box = tuple[int, int, int, int]

CANVAS = 128  # foods are drawn large and scaled down, for smooth edges
SKIN_FLESH_SLIMNESS = {
    "tomato": ((205, 40, 35), (240, 110, 90), 0.9),
    "cucumber": ((35, 110, 45), (175, 220, 150), 0.45),
    "carrot": ((235, 120, 20), (250, 165, 70), 0.4),
    "onion": ((125, 45, 120), (220, 180, 220), 0.95),
    "lemon": ((235, 210, 35), (250, 240, 140), 0.72),
}
TABLES = ((176, 150, 120), (205, 200, 192), (96, 104, 116), (130, 104, 84), (150, 170, 185))


def shade(colour: Colour, rng: Random, spread: int) -> Colour:
    lighter = rng.randint(-spread, spread)
    return tuple(min(255, max(0, part + lighter + rng.randint(-6, 6))) for part in colour)


def draw_whole(pen: ImageDraw.ImageDraw, skin: Colour, slimness: float) -> None:
    half = 60 * slimness
    pen.ellipse((4, 64 - half, 124, 64 + half), fill=skin)
    pen.ellipse((34, 64 - half * 0.65, 62, 64 - half * 0.3), fill=tuple(min(255, c + 55) for c in skin))
    pen.ellipse((110, 56, 126, 72), fill=(60, 95, 35))


def draw_sliced(pen: ImageDraw.ImageDraw, skin: Colour, flesh: Colour, rng: Random) -> None:
    for x in (34, 64, 94):
        y = 64 + rng.randint(-14, 14)
        pen.circle((x, y), 32, fill=flesh, outline=skin, width=7)
        for spoke in range(6):
            angle = spoke * math.pi / 3
            pen.line((x, y, x + 24 * math.cos(angle), y + 24 * math.sin(angle)), fill=skin, width=2)


def draw_chopped(pen: ImageDraw.ImageDraw, skin: Colour, flesh: Colour, rng: Random) -> None:
    for piece in range(17):
        # A sunflower spiral heaps the pieces evenly.
        angle, radius = piece * 2.4, 12.5 * math.sqrt(piece)
        centre = (64 + radius * math.cos(angle), 64 + radius * math.sin(angle), rng.uniform(10, 13))
        colour = shade(rng.choice([skin, skin, flesh]), rng, 14)
        pen.regular_polygon(centre, 4, rotation=rng.randint(0, 89), fill=colour)


@lru_cache(maxsize=256)
def draw_food(food: Food, size_px: int) -> Image.Image:
    rng = Random(food.look)
    usual_skin, usual_flesh, slimness = SKIN_FLESH_SLIMNESS[food.noun]
    skin, flesh = shade(usual_skin, rng, 18), shade(usual_flesh, rng, 12)
    sprite = Image.new("RGBA", (CANVAS, CANVAS))
    pen = ImageDraw.Draw(sprite)
    if food.state == "whole":
        draw_whole(pen, skin, slimness)
    elif food.state == "sliced":
        draw_sliced(pen, skin, flesh, rng)
    else:
        draw_chopped(pen, skin, flesh, rng)
    sprite = sprite.rotate(rng.uniform(0, 360)).resize((size_px, size_px), Image.Resampling.BOX)
    return sprite.crop(sprite.getbbox())


@lru_cache(maxsize=16)
def draw_table(look: int) -> Image.Image:
    rng = Random(look)
    colour = shade(rng.choice(TABLES), rng, 18)
    table = Image.new("RGB", (WIDTH, HEIGHT), colour)
    pen = ImageDraw.Draw(table)
    for _ in range(14):
        y = rng.randrange(HEIGHT)
        pen.line((0, y, WIDTH, y + rng.randint(-8, 8)), fill=shade(colour, rng, 14), width=rng.randint(1, 4))
    # Saucers and cloths, which no one names.
    for shape in rng.choices([pen.ellipse, pen.rectangle], k=3):
        x, y, side = rng.randrange(-10, WIDTH), rng.randrange(-10, HEIGHT), rng.randint(18, 40)
        fill = shade(rng.choice([(225, 225, 230), (70, 90, 160), (60, 60, 65)]), rng, 20)
        shape((x, y, x + side, y + side * rng.uniform(0.6, 1)), fill=fill)
    return table


def draw_frame(script: list[Scene], time_s: float) -> tuple[Image.Image, dict[Food, Box]]:
    scene = next(scene for scene in script if time_s < scene.end_s)
    act = next((act for act in scene.acts if act.start_s <= time_s < act.end_s), None)
    picture, boxes = draw_table(scene.look).copy(), {}
    for food in scene.foods:
        right, down, scale = act.pose(time_s) if act and act.food == food else (0.0, 0.0, 1.0)
        sprite = draw_food(food, round(food.size_px * scale))
        x, y = round(food.x + right - sprite.width / 2), round(food.y + down - sprite.height / 2)
        picture.paste(sprite, (x, y), sprite)
        boxes[food] = (x, y, x + sprite.width, y + sprite.height)
    return picture, boxes
