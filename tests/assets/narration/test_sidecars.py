from types import SimpleNamespace

import pytest

from showtell.assets.narration.sidecars import SidecarIndex, choose_stream

BEST_FIRST = [
    "a.1.mp4.en.srt",
    "a.1.mp4.srt",
    "a.1.en-US.json3",
    "a.1.en.vtt",
    "a.1.en-orig.vtt",
    "a.1.EN.srt",
    "a.1.English.srt",
    "a.1.eng.sdh.srt",
    "a.1.en.hi.ass",
    "a.1.SRT",
    "a.1.ass",
    "a.1.mp4.json",
    "a.1.en.json",
    "a.1.json",
    "a.1.csv",
]
NEVER = [
    "a.1.info.json",
    "a.1.live_chat.json",
    "a.1.de.srt",
    "a.1.hi.srt",
    "a.1.de.hi.srt",
    "a.1.en.forced.srt",
    "a.1.txt",
    "a.srt",
    "a.12.srt",
]


@pytest.mark.parametrize("first", range(len(BEST_FIRST)))
def test_the_best_sidecar_wins(first):
    names = NEVER + BEST_FIRST[first:]
    assert SidecarIndex(names, "en").find("a.1.mp4") == BEST_FIRST[first]
    assert SidecarIndex(reversed(names), "en").find("a.1.mp4") == BEST_FIRST[first]


def test_other_files_are_never_taken():
    index = SidecarIndex(NEVER, "en")
    assert index.find("a.1.mp4") is None
    assert index.find("a.1.info.mp4") is None


@pytest.mark.parametrize("name", ["talk.de.srt", "talk.ger.srt", "talk.deu.srt", "talk.de_AT.srt"])
def test_another_language(name):
    assert SidecarIndex(["talk.en.srt", "talk.srt", name], "de").find("talk.mkv") == name


def test_hi_alone_is_hindi():
    assert SidecarIndex(["talk.en.hi.srt", "talk.hi.srt"], "hi").find("talk.mkv") == "talk.hi.srt"


def test_names_that_look_like_something_else():
    index = SidecarIndex(["talk.de.srt", "cafe\u0301 [x*].srt"], "en")
    assert index.find("talk.de.mp4") == "talk.de.srt"
    assert index.find("caf\xe9 [x*].mp4") == "cafe\u0301 [x*].srt"


def test_streams_are_chosen_by_language_and_must_be_the_whole_text():
    kinds = [
        ("subrip", "spa", False),
        ("subrip", "eng", True),
        ("subrip", "fre", False),
        ("mov_text", "und", False),
        ("ass", "eng", False),
    ]
    streams = [
        SimpleNamespace(index=i, codec=c, language=tag, forced=f) for i, (c, tag, f) in enumerate(kinds)
    ]
    assert [choose_stream(streams, language).index for language in ("en", "fr-CA", "ja")] == [4, 2, 3]
    assert choose_stream(streams[:3], "en") is None
