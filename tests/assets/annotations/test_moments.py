import csv
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from showtell.assets.annotations.moments import Moment, MomentFile, read_moments
from showtell.assets.annotations.split_files import split_files
from showtell.assets.errors import BadFile, ShowtellError

HEADER = "video,start,end,sentence\n"


def test_tacos_counts_frames(write):
    video = {"timestamps": [[30, 60], [90, 400]], "sentences": ["a", "b"], "fps": 30, "num_frames": 300}
    assert read_moments(write("a.json", {"s1-d2.avi": video})) == MomentFile(
        [Moment("s1-d2.avi", "a", ((1, 2),), 10), Moment("s1-d2.avi", "b", ((3, 10),), 10)], clamped=1
    )


def test_activitynet_drops_spans_without_length(write):
    video = {"duration": 9, "timestamps": [[-1, 2], [5, 5], [6, 4], [9, 12]], "sentences": [" A.", *"bcd"]}
    found = read_moments(write("a.json", json.dumps({"v_x": video}, indent=2)))
    assert found == MomentFile([Moment("v_x", "A.", ((0, 2),), 9)], dropped=3, clamped=1)


def test_charades_sta(write):
    found = read_moments(
        write("a.txt", "AB1 0.0 6.9##a person sits, then eats.\r\n\r\nCD2 3 1##backwards\r\n")
    )
    assert found == MomentFile([Moment("AB1", "a person sits, then eats.", ((0, 6.9),))], dropped=1)


@pytest.mark.parametrize("lines", [1, 2])
def test_qvhighlights_keeps_every_span(write, lines):
    query = {
        "qid": 1,
        "query": "q",
        "duration": 150,
        "vid": "x_0.0_150.0",
        "relevant_windows": [[2, 4], [8, 10]],
    }
    found = read_moments(write("a.jsonl", (json.dumps(query) + "\n") * lines))
    assert found.moments == [Moment("x_0.0_150.0", "q", ((2, 4), (8, 10)), 150)] * lines


def test_youcook2_says_its_splits(write):
    video = {"duration": 50, "subset": "validation", "annotations": [{"segment": [5, 9], "sentence": "stir"}]}
    assert read_moments(write("a.json", {"database": {"x": video}})).moments == [
        Moment("x", "stir", ((5, 9),), 50, "val")
    ]


def test_epic_actions(write):
    text = "uid,video_id,narration,start_timestamp,stop_timestamp\n0,P1_1,dry cup,00:01:00.14,01:00:03.37"
    assert read_moments(write("a.csv", text)).moments == [Moment("P1_1", "dry cup", ((60.14, 3603.37),))]


@pytest.mark.parametrize(
    "text",
    [
        'video,start,end,sentence\na b.mp4,1.5,75,"cut, then fry"',
        "Video;Start;End;Sentence\r\na b.mp4;1,5;75,0;cut, then fry\r\n;;;\r\n",
        "sep=;\nvideo;start;end;sentence\na b.mp4;0:01,5;01:15;cut, then fry",
        "Mine, 2024\n\n\tTEXT\tEnd (s)\tStart Time\tFile\n\n\tcut, then fry\t0:01:15\t1.5s\ta b.mp4\n",
        'video, start, end, sentence,,\n a b.mp4 , "1,5", 75, "cut,\nthen fry",,\n',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_tables_as_spreadsheets_save_them(write, text, encoding):
    found = read_moments(write("a.csv", text, encoding))
    assert found == MomentFile([Moment("a b.mp4", "cut, then fry", ((1.5, 75),))])


def test_joined_tables_repeat_their_header(write):
    found = read_moments(write("a.csv", (HEADER + "a,1,2,x\n") * 2))
    assert found == MomentFile([Moment("a", "x", ((1, 2),))] * 2)


def test_a_tables_unfinished_rows_are_counted(write):
    text = "video,start,end,sentence,split\na,1,2,x,Test\na,1,2\na,n/a,2,x\n,1,2,x\nb,1,2,y"
    assert read_moments(write("a.csv", text)) == MomentFile(
        [Moment("a", "x", ((1, 2),), split="test"), Moment("b", "y", ((1, 2),))], dropped=3
    )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "Title\n" + HEADER + 'a,1,2,"x\ny"\n\na,soon,2,x', "line 6: 'soon' is not a time"),
        ("a.csv", HEADER + "a,1,5,3,0,x", "line 2: 6 cells under 4 headings"),
        ("a.csv", HEADER + 'a,1,2,"x\nb,1,2,y\n', "line 2: a quote"),
        ("a.csv", HEADER + 'a,1,"1,234",x', "line 2: '1,234' is ambiguous"),
        ("a.csv", "video,start_ms,end,sentence\na,1,2,x", "line 1: .*missing: start"),
        ("a.csv", "video,start,end,sentence,split\na,1,2,x,holdout", "line 2: the split 'holdout'"),
        ("a.csv", HEADER + "a,00:05:00,01:15:00,x\n" * 3, "line 2: every time ends in :00"),
        ("a.csv", " \n", "is empty"),
        ("a.csv", "\0\1\2\3\xff" * 50, ""),
        ("a.xlsx", "PK", "save its sheet as CSV"),
        ("a.txt", "A 1 2##x\nB 1 2 y", "line 2: expected VIDEO START END##SENTENCE"),
        ("a.json", '{\n"v": {"timestamps": [', "line 2, column 22: not valid JSON"),
        ("a.json", ["v_1"], "expected an object"),
        ("a.json", {"v": {"timestamps": [[1, 2]]}}, "video 'v': 'sentences' is missing"),
        ("a.json", {"v": {"timestamps": [[1, 2]], "sentences": []}}, "1 timestamps for 0 sentences"),
        ("a.json", {"v": {"timestamps": [[1, float("nan")]], "sentences": ["x"]}}, "not all numbers"),
        ("a.jsonl", '{"vid": "x", "query": "q", "pred_relevant_windows": []}', "line 1: .*predictions"),
        ("a.jsonl", '{"vid": "x", "query": "q", "relevant_windows": []}\n{"vid": ', "line 2: not valid JSON"),
    ],
)
def test_a_fault_is_named_with_its_file_and_place(write, name, content, message):
    with pytest.raises(ShowtellError, match=f"{name}.*{message}") as caught:
        read_moments(write(name, content))
    assert not isinstance(caught.value, BadFile)


SENTENCES = st.text('ab ,;|"\t\n', min_size=1, max_size=12).filter(str.strip)
CENTISECONDS = st.integers(-500, 500_000)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.tuples(CENTISECONDS, CENTISECONDS, SENTENCES)), st.sampled_from(",;\t"), st.sampled_from(".,")
)
def test_every_row_of_a_table_is_read_or_counted(tmp_path_factory, rows, separator, mark):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator)
    writer.writerow(["video", "start", "end", "sentence"])
    for *times, sentence in rows:
        writer.writerow(["v", *(f"{time / 100:.2f}".replace(".", mark) for time in times), sentence])
    path = tmp_path_factory.getbasetemp() / "table.csv"
    path.write_bytes(text.getvalue().encode())
    kept = [row for row in rows if max(row[0], 0) < row[1]]
    assert read_moments(path) == MomentFile(
        [
            Moment("v", " ".join(words.split()), ((max(start, 0) / 100, end / 100),))
            for start, end, words in kept
        ],
        dropped=len(rows) - len(kept),
        clamped=sum(start < 0 for start, _, _ in kept),
    )


SAMPLES = [
    HEADER + 'a,0:01,2.5,"x, y"\nb,3,4,z\n',
    "A 1.0 2.0##x\nB 3 4##y\n",
    '{"v": {"timestamps": [[1, 2]], "sentences": ["x"], "fps": 10, "num_frames": 30}}',
    '{"database": {"v": {"duration": 5, "annotations": [{"segment": [1, 2], "sentence": "x"}]}}}',
    '{"vid": "v", "query": "x", "duration": 9, "relevant_windows": [[1, 2]]}\n' * 2,
]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.sampled_from(SAMPLES), st.integers(0, 90), st.integers(0, 8), st.text('0-.,:"[]{}\n', max_size=2))
def test_a_damaged_file_gives_sound_spans_or_a_message(tmp_path_factory, sample, at, cut, inserted):
    path = tmp_path_factory.getbasetemp() / "damaged.txt"
    path.write_text(sample[:at] + inserted + sample[at + cut :])
    try:
        moments = read_moments(path).moments
    except ShowtellError as error:
        assert path.name in str(error)
    else:
        assert all(0 <= start < end <= (m.duration_s or end) for m in moments for start, end in m.spans)


@pytest.mark.parametrize(
    ("folder", "queries", "dropped", "clamped"),
    [
        ("tacos", {"train": 9790, "val": 4436, "test": 4001}, 0, 48),
        ("activitynet", {"train": 37417, "test": 17031}, 4, 372),
        ("qvhighlights", {"val": 1550}, 0, 0),
        ("youcook2", {None: 13829}, 0, 0),
        ("epic", {"train": 28472}, 0, 0),
    ],
)
def test_the_public_sets(test_data, folder, queries, dropped, clamped):
    files = {split: read_moments(path) for path, split in split_files(test_data / "annotations" / folder)}
    assert {split: len(file.moments) for split, file in files.items()} == queries
    assert sum(file.dropped for file in files.values()) == dropped
    assert sum(file.clamped for file in files.values()) == clamped


@pytest.mark.parametrize("cell", ['"Hi" she says', '"""Hi"" she says"'])
def test_a_tab_separated_cell_may_open_with_a_quotation(write, cell):
    file = read_moments(write("a.tsv", f"video\tstart\tend\tsentence\na\t1\t2\t{cell}\n"))
    assert [moment.sentence for moment in file.moments] == ['"Hi" she says']
