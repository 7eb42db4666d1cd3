import json

import pytest

from showtell.assets.errors import BadFile
from showtell.assets.narration.subtitles import MAX_SUBTITLE_BYTES, parse_subtitles, read_subtitles
from showtell.assets.narration.transcript import Word

SRT = "1\n00:00:01,000 --> 00:00:03,000\nadd the\n\n2\n00:01:04,500 --> 00:01:05,000\nsalt\n"
ASS = "[Script Info]\n\n[Events]\nFormat: Layer, Start, End, Style, Name, L, R, V, Effect, Text\n"
WORDS = [Word("add", 1, 2), Word("the", 2, 3), Word("salt", 64.5, 65)]
SEGMENTS = [{"start": 1, "end": 3, "text": " add the"}, {"start": 64.5, "end": 65, "text": " salt"}]
ENTRY = {"start": [1, 64.5], "end": [3, 65], "text": ["add the", "salt"]}
SAME_SPEECH = {
    "srt": SRT,
    "srt without numbers": SRT.replace("1\n0", "0").replace("2\n0", "0"),
    "srt without blank lines": SRT.replace("\n\n", "\n"),
    "srt with doubled line ends": SRT.replace("\n", "\r\r\n"),
    "srt with dots and a position": SRT.replace(",", ".").replace("03.000", "03.000 X1:0 X2:9"),
    "srt out of order": "\n\n".join(reversed(SRT.split("\n\n"))),
    "srt with an empty cue": SRT + "\n3\n00:02:00,000 --> 00:02:01,000\n\n",
    "vtt": "WEBVTT - a title\nKind: captions\n\nSTYLE\n::cue { color: red }\n\n00:00.100 --> 00:00.200\n\n"
    "intro\n00:01.000 --> 00:03.000 align:start\n<v Ann>add the\n\nNOTE not\nspeech\n\n1:04.5 --> 1:05\nsalt",
    "ass": ASS + "Dialogue: 0,0:00:01.00,0:00:03.00,A,Ann,0,0,0,,{\\i1}add\\Nthe\n"
    "Dialogue: 1,0:00:01.00,0:00:03.00,Shadow,,0,0,0,,add\\Nthe\n"
    "Comment: 0,0:00:05.00,0:00:06.00,A,,0,0,0,,check this\n"
    "Dialogue: 0,0:00:07.00,0:00:08.00,A,,0,0,0,,{\\p1}m 0 0 l 9 9\n"
    "Dialogue: 0,0:01:04.50,0:01:05.00,A,,0,0,0,,salt\n",
    "json3": json.dumps(
        {
            "events": [
                {"tStartMs": 0, "dDurationMs": 99000, "id": 1},
                {"tStartMs": 1000, "dDurationMs": 2000, "segs": [{"utf8": "add t"}, {"utf8": "he"}]},
                {"tStartMs": 64500, "dDurationMs": 500, "segs": [{"utf8": "salt"}]},
            ]
        }
    ),
    "whisper": json.dumps({"segments": SEGMENTS}),
    "bare segments": json.dumps(SEGMENTS),
    "whisper.cpp": json.dumps(
        {
            "transcription": [
                {"offsets": {"from": 1000, "to": 3000}, "text": " add the"},
                {"offsets": {"from": 64500, "to": 65000}, "text": " salt"},
            ]
        }
    ),
    "howto100m entry": json.dumps(ENTRY),
    "howto100m file of one video": json.dumps({"abc": ENTRY}),
}


def said(text):
    return " ".join(word.text for word in parse_subtitles(text))


def srt(*cues):
    return "".join(
        f"{n}\n00:00:{start:06.3f} --> 00:00:{end:06.3f}\n{text}\n\n"
        for n, (start, end, text) in enumerate(cues, 1)
    )


@pytest.mark.parametrize("name", SAME_SPEECH)
def test_every_format_gives_the_same_words_whatever_the_suffix(name, tmp_path):
    (tmp_path / "talk.srt").write_bytes(SAME_SPEECH[name].encode())
    assert read_subtitles(tmp_path / "talk.srt") == WORDS


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
def test_encodings_and_line_ends(encoding, line_end, tmp_path):
    speech = "Don’t sauté ½ a jalapeño in crème fraîche until the pan is hot and the onions are soft"
    (tmp_path / "a.srt").write_bytes(srt((1, 3, speech)).replace("\n", line_end).encode(encoding))
    assert [word.text for word in read_subtitles(tmp_path / "a.srt")] == speech.split()


@pytest.mark.parametrize("text", ["", "\n", "WEBVTT", ASS, '{"segments": []}', '{"events": []}', "[]"])
def test_an_empty_file_has_no_words(text, tmp_path):
    (tmp_path / "a.vtt").write_text(text)
    assert read_subtitles(tmp_path / "a.vtt") == []


@pytest.mark.parametrize(
    ("caption", "speech"),
    [
        ('<font color="red"><i>st</i>ir</font><br>{\\an8}well', "stir well"),
        ("salt&nbsp;&amp; pepper, it&amp;#39;s &lt; 2", "salt & pepper, it's < 2"),
        ("salt&notes 2<3", "salt&notes 2<3"),
        ("[Music] stir [ __ ] it [pan\nsizzling]", "stir it"),
        ("(door slams)\n(softly) Stir (laughs) it\n*sighs*", "Stir it"),
        ("add stock\n(about a cup) and stir (gently)", "add stock (about a cup) and stir (gently)"),
        ("♪ la la\nla ♪ stir", "stir"),
        ("&gt;&gt; Ann: stir >> yes\nDR. LEE: go\n- now\n-5 degrees", "stir yes go now -5 degrees"),
        ("Remember: stir at 7:35\nSTEP 2: rest", "Remember: stir at 7:35 STEP 2: rest"),
        ("HERE IS THE TRICK: ADD SALT\nREMEMBER: STIR", "HERE IS THE TRICK: ADD SALT REMEMBER: STIR"),
        ("HERE IS THE TRICK: add salt", "HERE IS THE TRICK: add salt"),
        (">> ANN: ADD SALT\nNARRATOR: STIR\nMAN 2: I'm done", "ADD SALT STIR I'm done"),
        ("salt/pepper onions,garlic figs—and so--on", "salt/ pepper onions, garlic figs— and so-- on"),
        ("1/2 1,000 km/h stir-fry example.com/soup", "1/2 1,000 km/h stir-fry example.com/soup"),
        ("Bon appétit !", "Bon appétit!"),
        ("set it to\n350", "set it to 350"),
        ("350", "350"),
        ("flour --> dough", "flour --> dough"),
        ("stir\n\nand rest", "stir and rest"),
    ],
)
def test_only_speech_is_kept(caption, speech):
    assert said(srt((1, 3, caption), (4, 5, "end"))) == f"{speech} end"


def test_overlapping_cues_do_not_interleave():
    words = parse_subtitles(srt((1, 5, "add the"), (1.5, 9, "[Music]"), (3, 7, "red wok")))
    assert words == [Word("add", 1, 2), Word("the", 2, 3), Word("red", 3, 5), Word("wok", 5, 7)]


def test_an_interjection_and_the_cue_around_it_keep_their_times():
    long = (0, 5, "first put the onions in the pan")
    words = parse_subtitles(srt(long, (0.1, 1, "yeah")))
    assert words.pop(1) == Word("yeah", 0.1, 1)
    assert words == parse_subtitles(srt(long))


def test_cues_that_start_almost_together_share_their_time():
    first, second = "first put the onions in the pan", "and then stir them well"
    words = parse_subtitles(srt((0, 5, first), (0.1, 6, second)))
    assert words == parse_subtitles(srt((0, 6, f"{first} {second}")))


def test_a_sound_description_may_span_two_cues():
    assert said(srt((1, 2, "stir [Music"), (2, 3, "playing] cut it"))) == "stir cut it"
    assert said(srt((1, 2, "stir [well"), (2, 3, "cut [Music] it"))) == "stir [well cut it"


def test_doubled_line_ends_do_not_make_a_cue_number_of_text(tmp_path):
    text = srt((1, 2, "set it to\n350")).replace("\n", "\r\r\n")
    (tmp_path / "a.srt").write_bytes(text.encode())
    assert said(text) == "set it to 350"
    assert read_subtitles(tmp_path / "a.srt") == parse_subtitles(text)


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.json", '{"x": 1}'), ("a.json", '[{"x": 1}]'), ("a.JSON", "7"), ("a.csv", "a,b\n1,2")],
)
def test_other_data_under_the_videos_name_should_be_renamed(name, text, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(BadFile, match="rename or move it"):
        read_subtitles(tmp_path / name)


def test_a_line_redrawn_to_underline_each_word_is_said_once():
    words = parse_subtitles(srt((1, 2, "<u>add</u> the"), (2, 2.5, "add the"), (2.5, 3, "add <u>the</u>")))
    assert words == WORDS[:2]


def test_json3_words_have_their_own_times_and_do_not_cover_silence():
    events = [
        {
            "tStartMs": 1000,
            "dDurationMs": 30000,
            "segs": [{"utf8": "add"}, {"utf8": " salt", "tOffsetMs": 200}],
        },
        {"tStartMs": 19990, "aAppend": 1, "segs": [{"utf8": "\n"}]},
        {"tStartMs": 20000, "dDurationMs": 9000, "segs": [{"utf8": "stir"}]},
    ]
    words = parse_subtitles(json.dumps({"events": events}))
    assert words == [Word("add", 1, 1.2), Word("salt", 1.2, 1.74), Word("stir", 20, 20.54)]


def whisper(**segment):
    return json.dumps({"segments": [{"start": 1, "end": 9, "text": ""} | segment]})


def test_whisper_word_times():
    timed = [(" [Music", 1, 2), (" playing]", 2, 3), (" stir", 3, 4), ("-fry", 4, 5), (" eggs", 6, 7)]
    words = [{"word": text, "start": start, "end": end} for text, start, end in timed]
    words.insert(4, {"word": " 2"})
    expected = [Word("stir-fry", 3, 5), Word("2", 5, 5), Word("eggs", 6, 7)]
    assert parse_subtitles(whisper(words=words)) == expected


@pytest.mark.parametrize(
    ("text", "silence", "log_probability", "compression", "real"),
    [
        ("Thanks for watching!", 0.44, -0.8, 0.7, False),
        ("Thanks for watching!", 0.02, -0.2, 0.7, True),
        ("Chop the onion.", 0.95, -0.3, 1.2, True),
        ("Chop the onion.", 0.95, -1.3, 1.2, False),
        ("Chop the onion.", 0.1, -0.2, 9.0, True),  # the ratio is that of its whole window
        ("so so so so so so so so", 0.1, -0.2, 9.0, False),
    ],
)
def test_what_whisper_made_up_is_left_out_and_logged(
    text, silence, log_probability, compression, real, caplog
):
    scores = {"no_speech_prob": silence, "avg_logprob": log_probability, "compression_ratio": compression}
    assert said(whisper(text=text, **scores)) == (text if real else "")
    assert ("made up" in caplog.text) != real


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SRT.replace("04,500", "O4,500"), "line 6: cannot read the times"),
        (SRT.replace("04,500", "74,500"), "line 6: cannot read the times"),
        (SRT.replace("500 -->", "500 ->"), "line 6: cannot read the times"),
        ("WEBVTT\n\n00:01.000 --> 00:0x.000\nadd", "line 3: cannot read the times"),
        (SRT[: SRT.index("04,500") + 5], "line 5: cue 2 has no times|line 6: cannot read"),
        (SRT.replace("00:01:04,500 --> 00:01:05,000\n", ""), "line 5: cue 2 has no times"),
        (SRT.replace("00:00:01,000 --> 00:00:03,000\n", ""), "line 1: cue 1 has no times"),
        (SRT.replace("01:05,000", "01:03,000"), "line 6: the cue ends at 63 s, before it starts at 64.5 s"),
        ("WEBVTT\n\n1.000 --> 2.000\nadd", "line 3: cannot read the times"),
        ("WEBVTT\n1 --> 2\nadd", "line 2: '1 --> 2' is in no cue"),
        ("WEBVTT\n\nlost\n\n00:01.000 --> 00:02.000\nadd", "line 3: 'lost' is in no cue"),
        ("WEBVTT\n\n00:01.000 --> 00:02.000\nadd\n\nid2\nlost", "line 6: 'id2' is in no cue"),
        ("WEBVTT\n\n00:01.000 --> 00:02.000\nadd\n\nNOTE a\n\nlost", "line 8: 'lost' is in no cue"),
        ("lost\n\n" + SRT, "line 1: 'lost' is in no cue"),
        ("<html>404</html>", "line 1: not subtitles"),
        (ASS + "Dialogue: 0,0:00:01.00,0:0", "line 5: a Dialogue line needs 10 fields"),
        (ASS + "Dialogue: 0,soon,0:00:03.00,A,,0,0,0,,add", "line 5: cannot read this Dialogue line"),
        ('{"segments": [\n{"start": 1', "not valid JSON: .* line 2"),
        ('{"segments": [{"text": "add", "start": 1}]}', "segment 1: the field 'end' is missing"),
        (whisper(text=None), "segment 1: a field holds the wrong kind"),
        (whisper(start=float("nan")), "segment 1: nan to 9 is not a time"),
        ('{"events": [{"segs": [{"utf8": "add"}]}]}', "event 1: the field 'tStartMs' is missing"),
        ('{"id": "abc", "title": "Soup"}', "this JSON is not a timed transcript"),
    ],
)
def test_a_broken_file_is_reported_with_its_name_place_and_cause(text, message, tmp_path):
    (tmp_path / "talk.srt").write_text(text)
    with pytest.raises(BadFile, match=rf"^talk\.srt: ({message})"):
        read_subtitles(tmp_path / "talk.srt")


def test_binary_and_oversized_files_are_refused(tmp_path):
    path = tmp_path / "talk.srt"
    path.write_bytes(bytes(range(256)) * 9 + b"\xff")
    with pytest.raises(BadFile, match=r"^talk\.srt: "):
        read_subtitles(path)
    with path.open("wb") as file:
        file.truncate(MAX_SUBTITLE_BYTES + 1)
    with pytest.raises(BadFile, match="over the limit of 64 MiB"):
        read_subtitles(path)
