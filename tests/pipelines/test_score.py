import json

import pytest
from typer.testing import CliRunner

from showtell.assets.errors import ShowtellError
from showtell.pipelines.commands.score import app

TRUTH = "video,start,end,sentence\nleek,0,10,cut it\nleek,20,30,fry it\n"
CUT = {"video": "leek", "sentence": "cut it", "guesses": [[0, 10]]}
FRY = {"video": "leek", "sentence": "fry it", "guesses": [[50, 60], [20, 30]]}
QUERIES = [
    {"qid": 0, "vid": "leek", "query": "cut it", "duration": 60, "relevant_windows": [[0, 10]]},
    {"qid": 7, "vid": "leek", "query": "fry it", "duration": 60, "relevant_windows": [[20, 30]]},
]
EXPECTED = {f"R{n}@{m}": score for n, score in ((1, 50), (5, 100)) for m in (0.3, 0.5, 0.7)}
EXPECTED |= {"mIoU": 50, "mAP": 75}


def lines(*rows):
    return "\n".join(map(json.dumps, rows))


def invoke(*arguments):
    return CliRunner().invoke(app, ["moments", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def score(tmp_path):
    def score_texts(predictions, *options, truth=TRUTH):
        (tmp_path / "truth").write_text(truth)
        (tmp_path / "guesses").write_text(predictions)
        done = invoke(tmp_path / "truth", tmp_path / "guesses", "--json", *options)
        return json.loads(done.stdout), done.stderr

    return score_texts


def test_the_official_qvhighlights_figures(test_data):
    folder = test_data / "annotations/qvhighlights"
    files = folder / "highlight_val_release.jsonl", folder / "sample_val_preds.jsonl"
    scores = json.loads(invoke(*files, "--iou-rule", "ge", "--json").stdout)
    assert (scores["R1@0.5"], scores["R1@0.7"], scores["mAP"]) == (53.94, 34.84, 32.20)


@pytest.mark.parametrize(
    "predictions",
    [
        lines(FRY, CUT),
        json.dumps([row | {"video": "soups/leek.mp4"} for row in (CUT, FRY)], indent=1),
        lines(*({"qid": n, "pred_relevant_windows": row["guesses"]} for n, row in ((7, FRY), ("0", CUT)))),
        "qid,start,end,rank\n7,50,60,1\n0,0,10,1\n7,20,30,2\n",
        "Video;Query;From;To;Score\nleek;fry it;20;30;0,1\nleek;cut  it;0;10;1\nleek;fry it;0:50;1:00;0,9\n",
    ],
)
def test_each_form_of_predictions(score, predictions):
    assert score(predictions, truth=lines(*QUERIES)) == (EXPECTED, "")


def test_the_iou_rule_and_the_text(score, tmp_path):
    halves = "video,sentence,start,end\nleek,cut it,0,5\nleek,fry it,20,25\n"
    assert score(halves)[0]["R1@0.5"] == 0
    assert score(halves, "--iou-rule", "ge")[0]["R1@0.5"] == 100
    assert "2 queries" in invoke(tmp_path / "truth", tmp_path / "guesses").stdout


def test_a_repeated_sentence_is_paired_in_order(score):
    twice = TRUTH.replace("fry it", "cut it")
    assert score(lines(CUT, FRY | {"sentence": "cut it"}), truth=twice) == (EXPECTED, "")


def test_accents_match_however_they_are_encoded(score):
    decomposed = FRY | {"sentence": "saute\u0301 it"}
    assert score(lines(CUT, decomposed), truth=TRUTH.replace("fry", "saut\xe9")) == (EXPECTED, "")


def test_what_does_not_fit_is_told(score):
    scores, told = score(lines(CUT, FRY, CUT | {"video": "kale"}))
    assert scores == EXPECTED and "1 of the 3 predictions answer no query" in told
    scores, told = score(lines(CUT), "--allow-missing")
    assert scores["R5@0.5"] == 50 and "count as misses" in told
    scores, told = score(lines(CUT, FRY | {"guesses": [[50, 60, 0.1], [20, 30, 0.9]]}))
    assert scores == EXPECTED | {"mAP": 100} and "not listed by falling score" in told
    scores, told = score(lines(CUT, FRY), truth=TRUTH + "leek,5,5,wait\n")
    assert scores == EXPECTED and "1 rows without" in told


def test_of_several_splits_test_is_scored(score):
    truth = "video,start,end,sentence,split\nleek,0,10,cut it,test\nkale,0,5,wash it,train\n"
    assert score(lines(CUT), truth=truth)[0]["mAP"] == 100
    with pytest.raises(ShowtellError, match=r"no val split.*test, train"):
        score(lines(CUT), "--split", "val", truth=truth)


@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        (lines(CUT), "1 of the 2 queries have no prediction, such as 'fry it' in leek"),
        (lines(CUT | {"video": "kale"}), "belong together"),
        ("[]", "belong together"),
        (lines(CUT, FRY, CUT), "line 3: leek, cut it has a prediction already"),
        ("qid,start,end\n0,0,10\n0,5,10\n", "line 3: 0 has a prediction already"),
        (lines(CUT | {"qid": 0, "video": "kale"}), "qid 0 is about leek in the truth, not kale"),
        (lines(CUT | {"guesses": [[10, 0]]}), "line 1: .* ends before it starts"),
        (lines(CUT | {"guesses": [[0, float("nan")]]}), "not all numbers"),
        (lines(CUT | {"guesses": [0, 10]}), r"a guess is \[start, end\]"),
        (lines(CUT | {"guesses": [[0, 1], [0, 2, 0.5]]}), "some have none"),
        (lines({"guesses": []}), "which query"),
        (lines(*QUERIES), "Are these predictions"),
        (lines(CUT, FRY)[:-5], "line 2.*not valid JSON"),
    ],
)
def test_what_would_give_a_wrong_score_is_refused(score, predictions, message):
    with pytest.raises(ShowtellError, match=message):
        score(predictions, truth=lines(*QUERIES))
