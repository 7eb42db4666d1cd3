"""What happens in a demo video: which foods lie where, and what is done to them when."""

import math
from dataclasses import dataclass
from random import Random

WIDTH, HEIGHT, FPS = 176, 144, 16
NOUNS = ("tomato", "cucumber", "carrot", "onion", "lemon")
STATES = ("whole", "sliced", "chopped")
ACTIONS = ("shake", "toss", "swirl", "squeeze")
PLACES = ((57, 41), (119, 41), (57, 103), (119, 103))
REACH_PX = 9


@dataclass(frozen=True)
class Food:
    noun: str
    state: str
    x: float  # centre at rest, in pixels
    y: float
    size_px: float
    look: int  # seeds its shade, tilt and pieces


@dataclass(frozen=True)
class Act:
    verb: str
    food: Food
    start_s: float
    end_s: float
    turns_per_s: float

    def pose(self, time_s: float) -> tuple[float, float, float]:
        """Shift in x and y, and scale. Resting places and sizes vary as much, so a still hides the verb."""
        angle = 2 * math.pi * self.turns_per_s * (time_s - self.start_s)
        wave = math.sin(angle)
        return {
            "shake": (REACH_PX * wave, 0.0, 1.0),
            "toss": (0.0, REACH_PX * wave, 1.0),
            "swirl": (REACH_PX * math.cos(angle), REACH_PX * wave, 1.0),
            "squeeze": (0.0, 0.0, 1 + 0.22 * wave),
        }[self.verb]


@dataclass(frozen=True)
class Scene:
    foods: tuple[Food, ...]
    acts: tuple[Act, ...]
    start_s: float
    end_s: float
    look: int  # seeds the table and its clutter


def lay_table(rng: Random) -> tuple[Food, ...]:
    return tuple(
        Food(
            noun,
            rng.choice(STATES),
            x + rng.uniform(-7, 7),
            y + rng.uniform(-7, 7),
            rng.uniform(36, 48),
            rng.getrandbits(32),
        )
        for noun, (x, y) in zip(rng.sample(NOUNS, 3), rng.sample(PLACES, 3), strict=True)
    )


def write_script(rng: Random, scenes: int, acts_per_scene: int) -> list[Scene]:
    """Verbs and nouns recur in a video but no pair of them does, so it takes both to name a moment."""
    script, done, clock_s = [], set(), 0.0
    for _ in range(scenes):
        foods, acts, start_s = lay_table(rng), [], clock_s
        for _ in range(acts_per_scene):
            verb, food = rng.choice([(v, f) for v in ACTIONS for f in foods if (v, f.noun) not in done])
            done.add((verb, food.noun))
            begins_s = clock_s + rng.uniform(0.3, 2.0)
            clock_s = begins_s + rng.uniform(2.5, 5.0)
            acts.append(Act(verb, food, round(begins_s, 2), round(clock_s, 2), rng.uniform(1.3, 2.0)))
        clock_s = float(math.ceil(clock_s + 0.3))
        script.append(Scene(foods, tuple(acts), start_s, clock_s, rng.getrandbits(32)))
    return script
