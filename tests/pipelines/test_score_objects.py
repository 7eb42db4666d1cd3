import json

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from typer.testing import CliRunner

from showtell.assets.errors import ShowtellError
from showtell.pipelines.commands.score import app

BOX, ELSEWHERE = [10, 10, 20, 20], [50, 50, 20, 20]
EGG = {"image_id": 1, "category_id": 7, "bbox": BOX}
TRUTH = {
    "images": [{"id": 1, "width": 99, "height": 99}],
    "categories": [{"id": 7, "name": "egg"}],
    "annotations": [EGG | {"contexts": ["raw", "crack"]}],
}
RAW = EGG | {"context": "raw", "score": 0.5}


@pytest.fixture
def score(tmp_path):
    def score_rows(results, *options, truth=TRUTH):
        (tmp_path / "truth.json").write_text(json.dumps(truth))
        (tmp_path / "results.json").write_text(json.dumps(results))
        arguments = ["objects", str(tmp_path / "truth.json"), str(tmp_path / "results.json"), "--json"]
        done = CliRunner().invoke(app, [*arguments, *options], catch_exceptions=False)
        return json.loads(done.stdout), done.stderr

    return score_rows


def test_plain_categories_score_as_in_pycocotools_with_crowds_and_ties(test_data, score):
    truth, rng = json.loads((test_data / "photos/instances.json").read_text()), np.random.default_rng(0)
    results = [
        {"image_id": row["image_id"], "category_id": row["category_id"], "score": round(rng.random(), 1)}
        | {"bbox": (row["bbox"] + rng.uniform(-0.3, 0.3, 4) * (row["bbox"][2:] * 2)).tolist()}
        for row in truth["annotations"]
        for _ in range(20 if row["iscrowd"] else 2)
    ]
    scores, _ = score(results, truth=truth)
    coco = COCO(test_data / "photos/instances.json")
    evaluation = COCOeval(coco, coco.loadRes(results), "bbox")
    evaluation.params.iouThrs, evaluation.params.areaRng = np.array([0.5]), [[0, 1e10]]
    evaluation.evaluate()
    evaluation.accumulate()
    precision = evaluation.eval["precision"][..., -1]
    assert scores == dict.fromkeys(["mAP", "noun mAP"], round(100 * precision[precision >= 0].mean(), 2))


def test_tuples_and_nouns_are_scored_apart(score):
    assert score([RAW]) == ({"mAP": 50, "noun mAP": 100}, "")
    scores, told = score([RAW | {"context": "Raw"}])
    assert scores == {"mAP": 0, "noun mAP": 100} and "(egg, Raw)" in told
    scores, told = score([EGG | {"score": 1}])
    assert scores == {"noun mAP": 100} and "no `context`" in told
    scores, told = score([])
    assert scores == {"mAP": 0, "noun mAP": 0} and "no results" in told
    scores, _ = score([RAW], truth=TRUTH | {"held_out": [["egg", "raw"]]})
    assert (scores["held-out mAP"], scores["seen mAP"]) == (100, 0)


def test_both_spellings_of_an_accent_are_one_context(score):
    composed, decomposed = "saut\u00e9", "saute\u0301"
    for true, guessed in ((composed, decomposed), (decomposed, composed)):
        truth = TRUTH | {"annotations": [EGG | {"contexts": [true]}]}
        assert score([RAW | {"context": guessed}], truth=truth)[0]["mAP"] == 100


def test_a_box_in_a_crowd_or_of_an_unspoken_noun_is_not_held_against_it(score):
    stray = RAW | {"bbox": ELSEWHERE, "score": 0.9}
    assert score([RAW, stray])[0]["mAP"] == 25
    crowd = EGG | {"bbox": [40, 40, 59, 59], "iscrowd": 1}
    assert score([RAW, stray], truth=TRUTH | {"annotations": [*TRUTH["annotations"], crowd]})[0]["mAP"] == 50
    silent = TRUTH | {"images": [*TRUTH["images"], {"id": 2, "spoken": ["pan"]}]}
    assert score([RAW, stray | {"image_id": 2}], truth=silent)[0]["mAP"] == 50


def test_likely_mistakes_are_told(score):
    assert "left out" in score([RAW, RAW | {"image_id": 2}], "--skip-unknown")[1]
    assert "far outside" in score([RAW | {"bbox": [60, 60, 90, 90]}])[1]
    assert "in pixels" in score([RAW | {"bbox": [0.1, 0.1, 0.2, 0.2]}])[1]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (RAW | {"image_id": "1"}, "image_id is '1' here and 1 in the truth"),
        (RAW | {"image_id": 2}, "the truth has no image 2"),
        (RAW | {"category_id": 0}, "the truth has no category 0"),
        (RAW | {"bbox": [1, 2, 3]}, "bbox is"),
        (RAW | {"bbox": [9, 9, -3, 3]}, "negative size"),
        (RAW | {"bbox": [9, 9, float("nan"), 3]}, "not all numbers"),
        (RAW | {"score": float("nan")}, "the score is nan"),
        (RAW | {"context": ["raw"]}, "one `context`"),
        (EGG | {"context": "raw"}, "'score' is missing"),
        (EGG | {"score": 1}, "every result has a `context`, or none"),
        ([1, 7, 0.5], "expected image_id"),
    ],
)
def test_a_bad_result_is_named(score, row, message):
    with pytest.raises(ShowtellError, match=f"results.json, result 1: .*{message}"):
        score([RAW, row])


def test_a_truth_that_cannot_be_scored_is_refused(score):
    twins = {"categories": [{"id": 7, "name": "egg"}, {"id": 8, "name": "egg"}]}
    twins["annotations"] = [EGG, EGG | {"category_id": 8}]
    for change, message in (({"annotations": []}, "no boxes"), (twins, "2 categories are named 'egg'")):
        with pytest.raises(ShowtellError, match=message):
            score([RAW], truth=TRUTH | change)
    with pytest.raises(ShowtellError, match="Is this the truth"):
        score(TRUTH)
