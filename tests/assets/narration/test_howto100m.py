import json

import pytest

from showtell.assets.errors import BadFile
from showtell.assets.narration.howto100m import CaptionFile, parse_csv
from showtell.assets.narration.subtitles import read_subtitles
from showtell.assets.narration.transcript import Word

WORDS = [Word("add", 1.5, 2.5), Word("the", 2.5, 3.5), Word("salt", 64.5, 65)]
ENTRY = {"start": [1.5, 9, 64.5], "end": [3.5, 10, 65], "text": ["add the", float("nan"), "salt"]}


@pytest.mark.parametrize(
    "text",
    [
        "start,end,text\n1.5,3.5,add the\n9,10,\n64.5,65,salt\n",
        ',text,start,end\n0,"add\nthe",1.5,3.5\n1,salt,6.45E+01,65',
        "Soup;;\n\nStart; End; Text\n1,5;3,5;add the\n;;\n64,5;65;salt\n",
        '"start"\t"end"\t"text"\n0:01.5\t0:03.5\tadd the\n0:01:04.5\t1:05\tsalt\n',
    ],
)
def test_csv_as_spreadsheets_save_it(text, tmp_path):
    (tmp_path / "talk.CSV").write_text(text)
    assert read_subtitles(tmp_path / "talk.CSV") == WORDS


def test_overlapping_lines_follow_each_other_and_repeats_go():
    words = parse_csv("start,end,text\n0,6,add the\n1,7,add the\n4,8,red wok\n")
    assert words == [Word("add", 0, 2), Word("the", 2, 4), Word("red", 4, 6), Word("wok", 6, 8)]


def test_a_tab_separated_cell_may_open_with_a_quotation():
    words = parse_csv('start\tend\ttext\n0\t6\t"Hi" she says\n')
    assert [word.text for word in words] == ['"Hi"', "she", "says"]


def test_unquoted_commas_in_the_last_column_lose_no_words():
    assert [word.text for word in parse_csv("start,end,text\n0,6,salt, pepper\n")] == ["salt,", "pepper"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n", "line 1: not a table of captions"),
        ("start,end,text\n1,2,add\nsoon,4,salt\n", "line 3: 'soon' is not a time"),
        ("text,start,end\nadd,1\n", "line 2: the row does not have the header's 3 columns"),
        ('start,end,text\n1,2,"add\n3,4,salt\n', "line 3: .*check the quotes"),
    ],
)
def test_a_broken_csv_is_reported(text, message):
    with pytest.raises(BadFile, match=message):
        parse_csv(text)


def caption_file(folder, entries):
    (folder / "caption.json").write_text(json.dumps(entries))
    return CaptionFile(folder / "caption.json")


def test_a_faulty_entry_costs_its_video_only(tmp_path):
    captions = caption_file(tmp_path, {"good": ENTRY, "bad": ENTRY | {"end": [3]}})
    assert list(captions.video_ids) == ["good", "bad"]
    assert captions.words("good") == WORDS
    with pytest.raises(BadFile, match=r"^caption\.json, video bad: there are 3 starts, 1 ends and 3 texts"):
        captions.words("bad")


def test_a_fingerprint_follows_its_own_entry_only(tmp_path):
    before = caption_file(tmp_path, {"a": ENTRY, "b": ENTRY})
    after = caption_file(tmp_path, {"b": ENTRY | {"end": [4, 10, 65]}, "a": dict(reversed(ENTRY.items()))})
    assert before.fingerprint("a") == after.fingerprint("a")
    assert before.fingerprint("b") != after.fingerprint("b")


def test_another_kind_of_json_is_refused(tmp_path):
    with pytest.raises(BadFile, match="keyed by video id"):
        caption_file(tmp_path, [1])
