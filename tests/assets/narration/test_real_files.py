"""Files from other projects, with the answers given in subtitles/SOURCES.md of the test data."""

import subprocess
from xml.etree import ElementTree

import pytest

from showtell.assets.errors import BadFile
from showtell.assets.narration.subtitles import read_subtitles

WORD_COUNTS = {
    "youtube/laptop-review.en.vtt": 2902,
    "youtube/council.en.vtt": 36,
    "youtube/legacy-excerpt.en.vtt": 8,
    "youtube/dashboard-tutorial.en.json3": 1710,
    "srt/bom-utf-8.srt": 111,
    "srt/bom-utf-16-be.srt": 111,
    "srt/bom-utf-16-le.srt": 111,
    "srt/bom-utf-32-le.srt": 111,
    "srt/no-indexes.srt": 111,
    "whisper/hallucination-loop.json": 0,
    "whisper/hallucination-thanks.json": 0,
    "whisper/word-times.ca.json": 62,
    "whisper/segments-only.ca.json": 62,
    "wpt/ids.vtt": 5,
    "wpt/newlines.vtt": 4,
    "wpt/settings-align.vtt": 13,
    "wpt/settings-position.vtt": 22,
    "wpt/timings-omitted-hours.vtt": 3,
    "wpt/stylesheets.vtt": 1,
    "wpt/signature-bom.vtt": 0,
}


@pytest.mark.parametrize("name", WORD_COUNTS)
def test_word_counts(name, test_data):
    assert len(read_subtitles(test_data / "subtitles" / name)) == WORD_COUNTS[name]


@pytest.mark.parametrize(
    "names", [("srt/utf-8.srt", "srt/windows-1252.srt"), ("ass/example.ssa", "vtt/notes-styles-regions.vtt")]
)
def test_one_text_saved_two_ways(names, test_data):
    first, second = (read_subtitles(test_data / "subtitles" / name) for name in names)
    assert first == second != []


def test_rolling_word_times_equal_youtubes_own(test_data):
    folder = test_data / "subtitles/youtube"
    lines = ElementTree.parse(folder / "council.en.srv3").iter("p")
    starts = [
        (int(line.get("t")) + int(word.get("t", 0))) / 1000 for line in lines for word in line.iter("s")
    ]
    assert [word.start_s for word in read_subtitles(folder / "council.en.vtt")] == starts[:36]


@pytest.mark.parametrize(
    ("name", "suffix"), [("laptop-review", "srt"), ("laptop-review", "ass"), ("legacy-excerpt", "srt")]
)
def test_rolling_captions_converted_by_ffmpeg(name, suffix, test_data, tmp_path):
    source, converted = test_data / f"subtitles/youtube/{name}.en.vtt", tmp_path / f"a.{suffix}"
    subprocess.run(["ffmpeg", "-v", "error", "-i", source, converted], check=True)
    if " -- 00:" in converted.read_text():  # ffmpeg 5.1 takes a cue with no empty line before it for text
        with pytest.raises(BadFile, match="cannot read the times"):
            read_subtitles(converted)
        return
    assert [word.text for word in read_subtitles(converted)] == [word.text for word in read_subtitles(source)]
