"""SubStation Alpha: .ass and .ssa."""

import re
import warnings

import pysubs2

from showtell.assets.errors import BadFile
from showtell.assets.narration.cues import checked_cue, one_at_a_time, spoken_words
from showtell.assets.narration.rolling import unroll
from showtell.assets.narration.transcript import Word

_DIALOGUE = re.compile(r"\s*Dialogue:")
_FIELDS = 10  # layer, start, end, style, name, three margins, effect, text


def parse_ass(text: str) -> list[Word]:
    cues = []
    for number, line in enumerate(text.split("\n"), 1):
        if _DIALOGUE.match(line):
            event = _event(line, f"line {number}")
            if event.is_text:
                cues.append(
                    checked_cue(event.plaintext, event.start / 1000, event.end / 1000, f"line {number}")
                )
    cues.sort(key=lambda cue: cue.start_s)
    return spoken_words([[cue] for cue in one_at_a_time(unroll(cues, has_word_times=False))])


def _event(line: str, place: str) -> pysubs2.SSAEvent:
    """Parses one line alone, so that a fault has a line number and a faulty style harms nothing."""
    if line.count(",") < _FIELDS - 1:
        raise BadFile(f"{place}: a Dialogue line needs {_FIELDS} fields, separated by commas")
    try:
        with warnings.catch_warnings(action="ignore"):  # about layers and margins, which do not matter here
            return pysubs2.SSAFile.from_string(f"[Events]\n{line}", format_="ass")[0]
    except ValueError as error:
        raise BadFile(f"{place}: cannot read this Dialogue line: {error}") from error
