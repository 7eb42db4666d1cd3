"""Close the breaks in a broadcast's timestamps, by the same amount for picture and sound.

ffmpeg would close each stream's breaks on its own, and with reordered pictures one packet late. So it is
told to leave forward jumps alone. It cannot be told to leave backward ones, and `Span.moved_s` says what it
does to them. Its times then only rise, so the rest is a function of time, which a filter can apply.
"""

from dataclasses import dataclass, field

from showtell.assets.errors import BadFile
from showtell.assets.videos.packets import GAP_S, Span, Track

# Audio encoders add a run-up and fill their last block. Neither should move the clock or lengthen the video.
AUDIO_RUN_UP_S = 0.05
AUDIO_PADDING_S = 0.25
MAX_BREAKS = 200  # they share one argument with the wanted times of `pictures`

Steps = tuple[tuple[float, float], ...]  # (t, d), ascending: from t until the next step, add d to a time


@dataclass
class Part:
    """A stretch in which picture or sound plays on, in the file's own times."""

    pictures: list[Span] = field(default_factory=list)
    sound: list[Span] = field(default_factory=list)

    @property
    def first_s(self) -> float:
        return min(
            [span.first_s for span in self.pictures]
            + [span.first_s for span in self.sound if not self._near(span.first_s, AUDIO_RUN_UP_S)]
        )

    @property
    def end_s(self) -> float:
        return max(
            [span.end_s for span in self.pictures]
            + [span.end_s for span in self.sound if not self._near(span.end_s, AUDIO_PADDING_S)]
        )

    def _near(self, time_s: float, slack_s: float) -> bool:
        return any(span.first_s - slack_s <= time_s <= span.end_s + slack_s for span in self.pictures)


def close_breaks(pictures: Track, sound: Track | None, zero_s: float) -> tuple[Steps, Steps]:
    """Move the tracks' ends to where they play, and give the steps of each, counted from `zero_s`."""
    placed = _place(pictures, sound)
    return (
        _close(pictures, [(span, by_s) for part, by_s in placed for span in part.pictures], zero_s),
        _close(sound, [(span, by_s) for part, by_s in placed for span in part.sound], zero_s)
        if sound
        else (),
    )


def step_at(time: str, steps: Steps, before_s: float = 0) -> str:
    """What to add to `time`, as an ffmpeg expression. It is a binary search, as ffmpeg limits nesting."""
    if not steps:
        return str(before_s)
    middle = len(steps) // 2
    at_s, by_s = steps[middle]
    earlier, later = step_at(time, steps[:middle], before_s), step_at(time, steps[middle + 1 :], by_s)
    return f"if(lt({time},{at_s}),{earlier},{later})"


def _place(pictures: Track, sound: Track | None) -> list[tuple[Part, float]]:
    """Each part, with what to add to its times so that it follows the one before."""
    if sound and len(sound.runs) != len(pictures.runs):
        raise BadFile("The timestamps of picture and sound jump back at different places. Re-encode it.")
    placed: list[tuple[Part, float]] = []
    for n, run in enumerate(pictures.runs):
        for part in _parts(run, sound.runs[n] if sound else []):
            placed.append((part, placed[-1][0].end_s + placed[-1][1] - part.first_s if placed else 0))
    return placed


def _parts(pictures: list[Span], sound: list[Span]) -> list[Part]:
    parts: list[Part] = []
    spans = [(span, True) for span in pictures] + [(span, False) for span in sound]
    for span, is_picture in sorted(spans, key=lambda item: item[0].first_s):
        if not parts or span.first_s > parts[-1].end_s + GAP_S:
            parts.append(Part())
        (parts[-1].pictures if is_picture else parts[-1].sound).append(span)
    return parts


def _close(track: Track, placed: list[tuple[Span, float]], zero_s: float) -> Steps:
    steps = []
    last_s, added_s = zero_s - GAP_S, 0.0  # on ffmpeg's clock
    for span, by_s in placed:
        if abs(by_s - span.moved_s - added_s) > 0.001:
            added_s = by_s - span.moved_s
            halfway_s = (last_s + span.first_s + span.moved_s) / 2
            steps.append((round(halfway_s - zero_s, 3), round(added_s, 6)))
        last_s = span.last_s + span.moved_s
    if len(steps) > MAX_BREAKS:
        raise BadFile(
            f"The timestamps break {len(steps)} times, and the limit is {MAX_BREAKS}. Re-encode it."
        )
    span, by_s = placed[-1]
    track.last_s, track.end_s = span.last_s + by_s, span.end_s + by_s
    return tuple(steps)
