from hypothesis import given, settings
from hypothesis import strategies as st

from showtell.assets.narration.subtitles import parse_subtitles
from showtell.assets.narration.transcript import Word

seeded = settings(derandomize=True, deadline=None, max_examples=100, database=None)
# So few words that lines often repeat.
LINES = st.lists(
    st.lists(st.sampled_from(["no", "stir", "2"]), min_size=1, max_size=3), min_size=1, max_size=8
)


def clock(ms):
    return f"{ms // 60000:02}:{ms % 60000 / 1000:06.3f}"


def captions(cues, header=""):
    numbered = enumerate(cues, 1)
    return header + "".join(f"{n}\n{clock(a)} --> {clock(b)}\n{text}\n\n" for n, (a, b, text) in numbered)


def youtube(lines, word_times):
    """A line every 5 s and a word every 0.3 s, laid out as YouTube does."""
    cues, above = [], " " if word_times else ""
    for i, line in enumerate(lines):
        start = 5000 * i
        timed = line[0] + "".join(f"<{clock(start + 300 * k)}><c> {w}</c>" for k, w in enumerate(line[1:], 1))
        plain = " ".join(line)
        cues.append((start, start + 4990, f"{above}\n{timed if word_times else plain}"))
        cues.append((start + 4990, start + 5000, f"{plain}\n "))
        above = plain
    return cues


@seeded
@given(LINES)
def test_rolling_captions_give_each_word_once_at_its_own_time(lines):
    words = parse_subtitles(captions(youtube(lines, word_times=True), "WEBVTT\n\n"))
    expected = [(w, (5000 * i + 300 * k) / 1000) for i, line in enumerate(lines) for k, w in enumerate(line)]
    assert [(word.text, word.start_s) for word in words] == expected
    assert all(word.end_s - word.start_s < 0.6 for word in words)


@seeded
@given(LINES)
def test_so_do_they_after_conversion_to_srt(lines):
    words = parse_subtitles(captions(youtube(lines, word_times=False)))
    expected = [(w, i) for i, line in enumerate(lines) for w in line]
    assert [(word.text, word.start_s // 5) for word in words] == expected
    assert all(word.end_s % 5 < 2 for word in words)


@seeded
@given(LINES)
def test_ordinary_captions_keep_what_is_said_twice(lines):
    cues = [(1000 * i, 1000 * i + 1000, " ".join(line)) for i, line in enumerate(lines)]
    assert [word.text for word in parse_subtitles(captions(cues))] == [w for line in lines for w in line]


def test_three_line_roll_up():
    screens = ["one", "one\ntwo", "one\ntwo\nsix", "two\nsix\nsix"]
    words = parse_subtitles(captions([(1000 * i, 1000 * i + 1000, text) for i, text in enumerate(screens)]))
    assert words == [Word(text, i, i + 0.48) for i, text in enumerate(["one", "two", "six", "six"])]


def test_one_repeated_line_does_not_make_a_file_roll():
    words = parse_subtitles(captions([(0, 1000, "Ready?\nStir."), (1000, 2000, "Stir.\nGood.")]))
    assert [word.text for word in words] == ["Ready?", "Stir.", "Stir.", "Good."]
