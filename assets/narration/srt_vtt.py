"""SRT and WebVTT, which differ too little to need two readers.

pysubs2 and webvtt-py do not serve here: given a cue with a mistyped time, one folds it into the cue
before and the other drops it.
"""

import re
from dataclasses import replace

from showtell.assets.errors import BadFile
from showtell.assets.narration.cues import Cue, checked_cue, one_at_a_time, spoken_words
from showtell.assets.narration.rolling import unroll
from showtell.assets.narration.transcript import Word

_TIME = r"(?:\d{1,4}:)?[0-5]?\d:[0-5]?\d(?:[.,]\d{1,9})?"
_TIMING = re.compile(rf"\s*({_TIME})\s*-->\s*({_TIME})(?:\s.*)?")
# A line that was meant to be a timing: an arrow beside a time, two times, or the stump of a cut file.
_MEANT_AS_TIMING = re.compile(
    r"\s*+(?:-?\d+:\d[\w:.,]*\s*(?:[-–—= ]{1,4}>|→)|\S*\s*-->\s*\d+:\d"
    r"|\d+:\d+:\d+[.,]\d+\W+\d+:\d+:\d|\d\d:\d\d:\d\d[.,][\d -]*$"
    r"|\d[\d:.,]{4,}\s*-->\s*\d[\d:.,]{4})"
)
_WORD_TIME = re.compile(rf"<({_TIME})>")
_VTT_ASIDE = re.compile(r"NOTE(\s|$)|(STYLE|REGION)\s*$|\s*WEBVTT")
# Before the first cue: a header or a style sheet that goes on after an empty line.
_VTT_HEAD = re.compile(r"(Region|Kind|Language|Style):|X-TIMESTAMP-MAP|.*[{};]\s*$")


def parse_srt_or_vtt(text: str) -> list[Word]:
    cues = sorted(_cues(text), key=lambda cue: cue.start_s)
    cues = one_at_a_time(unroll(cues, has_word_times=bool(_WORD_TIME.search(text))))
    return spoken_words([_timed_parts(cue) for cue in cues])


def clock_seconds(clock: str) -> float:
    """Reads "1:02:03,5", "02:03.5" or "3.5"."""
    fields = clock.replace(",", ".").split(":")
    return round(sum(float(field) * 60**place for place, field in enumerate(reversed(fields))), 6)


def _cues(text: str) -> list[Cue]:
    """Cues are found by their timing lines, because blank lines go missing and turn up inside cues."""
    is_vtt = text.lstrip().startswith("WEBVTT")
    lines = text.split("\n")
    if not is_vtt and text.strip() and not any(map(_MEANT_AS_TIMING.match, lines)):
        raise BadFile("line 1: not subtitles: no line has times like 00:01:02,500 --> 00:01:04,000")
    found: list[tuple[Cue, list[str]]] = []
    in_aside = False  # a header, comment or style, which lasts until an empty line
    in_cue = False
    for i, line in enumerate(lines):
        starts_block = i == 0 or not lines[i - 1] or line.lstrip().startswith("WEBVTT")
        if is_vtt and starts_block and in_cue:  # an empty line ends a WebVTT cue, once it has its text
            in_cue = not any(found[-1][1])
        opens_aside = _VTT_ASIDE.match(line) or (not found and _VTT_HEAD.match(line))
        if timing := _TIMING.fullmatch(line):
            start_s, end_s = map(clock_seconds, timing.groups())
            found.append((checked_cue("", start_s, end_s, f"line {i + 1}"), []))
            in_cue, in_aside = True, False
        elif is_vtt and (opens_aside if starts_block else in_aside and "-->" not in line):
            in_cue, in_aside = False, True
        elif _MEANT_AS_TIMING.match(line):
            raise BadFile(
                f"line {i + 1}: cannot read the times in {line.strip()[:60]!r}; "
                "they should look like 00:01:02,500 --> 00:01:04,000"
            )
        elif _names_next_cue(lines, i, is_vtt):
            continue
        elif not is_vtt and starts_block and line.strip().isdecimal() and (not found or any(found[-1][1])):
            if not any(_MEANT_AS_TIMING.match(later) for later in lines[i + 1 : i + 3]):
                raise BadFile(f"line {i + 1}: cue {line.strip()[:20]} has no times after its number")
        elif in_cue:
            found[-1][1].append(line)
        elif line.strip():
            raise BadFile(f"line {i + 1}: {line.strip()[:60]!r} is in no cue; give it times, or remove it")
    return [replace(cue, text="\n".join(body).strip()) for cue, body in found]


def _names_next_cue(lines: list[str], i: int, is_vtt: bool) -> bool:
    """Whether the line is a cue's number or identifier, not the last words of the cue before."""
    if i + 1 == len(lines) or not _TIMING.fullmatch(lines[i + 1]):
        return False
    if is_vtt:  # YouTube begins a cue's text with a line of one space
        return not lines[i - 1] or (lines[i - 1].isspace() and not _TIMING.fullmatch(lines[i - 2]))
    return lines[i].strip().isdecimal() and not _TIMING.fullmatch(lines[i - 1])


def _timed_parts(cue: Cue) -> list[Cue]:
    """Cuts a cue at the times within its text, as in "add<00:00:03.600> salt"."""
    pieces = _WORD_TIME.split(cue.text)
    if len(pieces) == 1:
        return [cue]
    texts, starts = [pieces[0]], [cue.start_s]
    for clock, piece in zip(pieces[1::2], pieces[2::2], strict=True):
        texts.append(piece)
        starts.append(min(max(clock_seconds(clock), starts[-1]), cue.end_s))
    ends = [*starts[1:], cue.end_s]
    return [Cue(*part, open_ended=True) for part in zip(texts, starts, ends, strict=True)]
