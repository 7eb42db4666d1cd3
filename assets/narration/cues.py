"""What every subtitle format is read into, and how it becomes timed words."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import accumulate, groupby, pairwise

from showtell.assets.errors import BadFile
from showtell.assets.narration.markup import bracket_runs_on, speech_only, strip_tags
from showtell.assets.narration.transcript import Word

MAX_TIME_S = 1000 * 3600
FASTEST_WORD_S = 0.15  # 400 words a minute
MAX_INTERJECTION_WORDS = 3


@dataclass(frozen=True)
class Cue:
    """Some text and its time: a caption, or one timed part of a caption."""

    text: str
    start_s: float
    end_s: float
    open_ended: bool = False  # end_s is only when something else begins, so silence may come before it


def checked_cue(text: str, start_s: float, end_s: float, place: str) -> Cue:
    """A cue from a file's own numbers. `place` tells the user where to look, as in "line 12"."""
    if not (0 <= start_s <= MAX_TIME_S and 0 <= end_s <= MAX_TIME_S):  # NaN fails this too
        raise BadFile(f"{place}: {start_s:g} to {end_s:g} is not a time in a video, in seconds")
    if end_s < start_s:
        raise BadFile(f"{place}: the cue ends at {end_s:g} s, before it starts at {start_s:g} s")
    return Cue(text, start_s, end_s)


@contextmanager
def reading_entry(place: str) -> Iterator[None]:
    """Blames a missing or mistyped field of a JSON entry on the file."""
    try:
        yield
    except KeyError as error:
        raise BadFile(f"{place}: the field {error} is missing") from error
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise BadFile(f"{place}: a field holds the wrong kind of value ({error})") from error


def one_at_a_time(cues: list[Cue]) -> list[Cue]:
    """Orders cues and settles their overlaps, so that the words of two sentences do not interleave."""
    spoken = [cue for cue in cues if _word_count(cue)]  # "[Music]" cuts nobody short
    cues = _join_redrawn(sorted(spoken, key=lambda cue: cue.start_s))
    joined = []
    for _, group in groupby(cues, key=lambda cue: cue.start_s):
        together = list(group)
        text = "\n".join(dict.fromkeys(cue.text for cue in together))
        joined.append(replace(together[0], text=text, end_s=max(cue.end_s for cue in together)))
    return _take_turns(joined)


def _take_turns(cues: list[Cue]) -> list[Cue]:
    """Ends each cue where the next starts, unless that would crush its words."""
    turns, interjections = cues[:1], []
    for cue in cues[1:]:
        last = turns[-1]
        if cue.start_s >= last.end_s:
            turns.append(cue)
        elif cue.end_s < last.end_s and _word_count(cue) <= MAX_INTERJECTION_WORDS:
            interjections.append(cue)  # said over the other, so both keep their times
        elif cue.start_s - last.start_s >= FASTEST_WORD_S * _word_count(last):
            turns[-1:] = [replace(last, end_s=cue.start_s), cue]
        else:
            turns[-1] = replace(last, text=f"{last.text}\n{cue.text}", end_s=max(last.end_s, cue.end_s))
    return sorted(turns + interjections, key=lambda cue: cue.start_s)


def _word_count(cue: Cue) -> int:
    return len(speech_only([cue.text])[0])


def _join_redrawn(cues: list[Cue]) -> list[Cue]:
    """Joins cues that show one utterance again: while it is still up, or to underline its next word."""
    kept: list[Cue] = []
    before, words_before = Cue("", 0, 0), [""]
    for cue in cues:
        words = strip_tags(cue.text).split()
        underlined = "<u>" in cue.text + before.text and cue.text != before.text
        redrawn = cue.start_s < before.end_s or (underlined and cue.start_s == before.end_s)
        if redrawn and len(words) > 1 and words == words_before:
            kept[-1] = replace(kept[-1], end_s=max(kept[-1].end_s, cue.end_s))
        else:
            kept.append(cue)
        before, words_before = cue, words
    return kept


def spoken_words(captions: list[list[Cue]]) -> list[Word]:
    """The speech in captions, in time order. A caption is the list of its timed parts."""
    texts = [[part.text for part in parts] for parts in captions]
    for first, second in pairwise(texts):
        if bracket_runs_on("".join(first), "".join(second)):
            first[-1], second[0] = first[-1] + "]", "[" + second[0]
    words = []
    for parts, part_texts in zip(captions, texts, strict=True):
        for part, tokens in zip(parts, speech_only(part_texts), strict=True):
            words += _spread(tokens, part)
    return sorted(words, key=lambda word: word.start_s)


def _spread(tokens: list[str], cue: Cue) -> list[Word]:
    """Shares the cue's time among its words, giving long words more."""
    if not tokens:
        return []
    # Slow speech, about 105 words a minute. What an open-ended cue holds beyond that is silence.
    ends_s = list(accumulate(0.3 + 0.06 * len(token) for token in tokens))
    scale = (cue.end_s - cue.start_s) / ends_s[-1]
    if cue.open_ended:
        scale = min(scale, 1)
    edges = [round(cue.start_s + scale * offset, 3) for offset in (0, *ends_s)]
    return [Word(token, edges[i], edges[i + 1]) for i, token in enumerate(tokens)]
