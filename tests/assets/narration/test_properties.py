"""Seeded property tests over every format."""

import json
from contextlib import suppress
from itertools import pairwise

import pysubs2
from hypothesis import given, settings
from hypothesis import strategies as st

from showtell.assets.errors import BadFile
from showtell.assets.narration.howto100m import parse_csv
from showtell.assets.narration.subtitles import parse_subtitles

seeded = settings(derandomize=True, deadline=None, max_examples=200, database=None)
TEXTS = st.lists(st.sampled_from(["add", "Salt,", "sauté", "350", "it's", "玉ねぎ"]), min_size=1, max_size=5)
# (pause before, duration, words); times are in hundredths of a second, the finest that ASS has.
CUES = st.lists(st.tuples(st.integers(0, 200_000), st.integers(10, 900), TEXTS), min_size=1, max_size=6)
FORMATS = st.sampled_from(["srt", "vtt", "ass", "ssa", "json3", "whisper", "csv"])
JSON_KEYS = (
    "segments events transcription offsets segs utf8 tStartMs tOffsetMs start end text words word seek"
)
JSON = st.recursive(
    st.none() | st.integers() | st.floats() | st.text("a 1", max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(JSON_KEYS.split()), inner),
    max_leaves=10,
)


def in_milliseconds(cues):
    timed, now = [], 0
    for pause, duration, words in cues:
        start, now = now + 10 * pause, now + 10 * (pause + duration)
        timed.append((start, now, " ".join(words)))
    return timed


def write(cues, form):
    if form == "json3":
        events = [{"tStartMs": a, "dDurationMs": b - a, "segs": [{"utf8": text}]} for a, b, text in cues]
        return json.dumps({"events": events})
    if form == "whisper":
        return json.dumps({"segments": [{"start": a / 1000, "end": b / 1000, "text": t} for a, b, t in cues]})
    if form == "csv":
        return "start,end,text\n" + "".join(f'{a / 1000},{b / 1000},"{text}"\n' for a, b, text in cues)
    file = pysubs2.SSAFile()
    file.extend(pysubs2.SSAEvent(start=a, end=b, text=text) for a, b, text in cues)
    return file.to_string(form)


def assert_words_or_refusal(parse, text):
    with suppress(BadFile):
        words = parse(text)
        assert all(0 <= word.start_s <= word.end_s and word.text.split() == [word.text] for word in words)
        assert all(a.start_s <= b.start_s for a, b in pairwise(words))


@seeded
@given(CUES, FORMATS)
def test_the_words_of_a_cue_fill_it_exactly(cues, form):
    timed = in_milliseconds(cues)
    words = (parse_csv if form == "csv" else parse_subtitles)(write(timed, form))
    for start_ms, end_ms, text in timed:
        own, words = words[: len(text.split())], words[len(text.split()) :]
        assert " ".join(word.text for word in own) == text
        assert (own[0].start_s, own[-1].end_s) == (start_ms / 1000, end_ms / 1000)
        assert all(a.start_s < a.end_s == b.start_s for a, b in pairwise(own))
    assert not words


@seeded
@given(CUES, FORMATS, st.integers(0, 400), st.integers(0, 9), st.text('-:,.<>[]{}"\\\n 09e&;', max_size=4))
def test_a_damaged_file_is_read_or_refused_and_never_crashes(cues, form, from_end, lost, added):
    text = write(in_milliseconds(cues), form)
    place = len(text) - from_end % len(text)
    damaged = text[:place] + added + text[place + lost :]
    assert_words_or_refusal(parse_csv if form == "csv" else parse_subtitles, damaged)


@seeded
@given(st.sampled_from(["segments", "events", "transcription", "abc"]), JSON)
def test_so_is_json_of_any_shape(key, value):
    assert_words_or_refusal(parse_subtitles, json.dumps({key: [value]}))
    assert_words_or_refusal(parse_subtitles, json.dumps({key: value}))
