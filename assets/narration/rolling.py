"""Rolling captions, such as YouTube's automatic ones, show each line again above the next."""

from dataclasses import replace

from showtell.assets.narration.cues import Cue
from showtell.assets.narration.markup import strip_tags

FLASH_S = 0.05  # YouTube holds a finished line for 10 ms: too short to be read, let alone said


def unroll(cues: list[Cue], has_word_times: bool) -> list[Cue]:
    """Leaves each cue its new lines only. Captions that do not roll come back unchanged.

    A line is a repeat by its place on screen, not by its words alone, so what is said twice stays.
    """
    lines = [[line for line in cue.text.split("\n") if _plain(line)] for cue in cues]
    shown = [[_plain(line) for line in cue_lines] for cue_lines in lines]
    carried = [0] * len(cues)  # how many top lines come from the cue before
    held = [False] * len(cues)  # whether the cue shows nothing but the last line of the cue before
    for i in range(1, len(cues)):
        before, now = shown[i - 1], shown[i]
        carried[i] = next((n for n in (3, 2, 1) if n < len(now) and now[:n] == before[-n:]), 0)
        follows = cues[i].start_s - cues[i - 1].end_s <= FLASH_S
        held[i] = follows and not held[i - 1] and len(now) == 1 and now == before[-1:]

    flashes = any(hold and cue.end_s - cue.start_s <= FLASH_S for hold, cue in zip(held, cues, strict=True))
    rolls = sum(n > 0 for n in carried)
    # One repeated line may be chance, unless the file has YouTube's word times or held lines as well.
    enough = max(1 if has_word_times or any(held) else 2, sum(len(now) > 1 for now in shown) / 2)
    if not flashes and rolls < enough:
        return cues
    return [
        replace(cue, text="\n".join(lines[i][carried[i] :]), open_ended=True)
        for i, cue in enumerate(cues)
        if not held[i]
    ]


def _plain(line: str) -> str:
    return " ".join(strip_tags(line).split())
