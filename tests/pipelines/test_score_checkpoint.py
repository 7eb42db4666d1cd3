"""Other corpora and pictures as truth. A stand-in answers for the demo's barely trained checkpoint."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from showtell.assets.annotations.epic_actions import ACTIONS, NOUNS, VERBS
from showtell.assets.cobe.origin import Origin
from showtell.assets.cobe.truth import truth_in_shards
from showtell.assets.errors import ShowtellError
from showtell.assets.project import Project
from showtell.assets.shards.reader import Shards
from showtell.assets.supervision import files_beside_boxes
from showtell.models.cobe.noun_detector import CrossedDetector
from showtell.models.detectors.boxes import Boxes
from showtell.pipelines import cli
from showtell.pipelines.commands.score import app
from tests.projects import run

TUPLES = [["onion", "chopped"], ["onion", "take"], ["pan", "hot"]]
FOODS = ("carrot", "cucumber", "lemon", "onion", "tomato")
ONION = {"category_id": 1, "bbox": [10, 10, 20, 20], "contexts": ["chopped", "red"]}


class StandIn:
    def __init__(self, *_):
        self.card = {"tuples": TUPLES}

    def embed_tuples(self, tuples):
        return tuples

    def detect(self, pictures, tuples):
        corners = np.float32([[10, 10, 30, 30]] * len(tuples))
        return [Boxes(corners, np.arange(len(tuples)), np.full(len(tuples), 0.3, np.float32))]


@pytest.fixture
def stand_in(monkeypatch, tmp_path):
    monkeypatch.setattr("showtell.models.cobe.loading.load_tuple_detector", StandIn)
    (tmp_path / "copied.safetensors").touch()
    return tmp_path / "copied.safetensors"


def score(*arguments):
    done = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    return json.loads(done.stdout)


def write_pictures(folder, images, onion=ONION):
    """An onion in each picture but the last, which is empty."""
    (folder / "images").mkdir(parents=True, exist_ok=True)
    rows = [
        {"id": n, "file_name": f"{n}.png", "width": 64, "height": 48} | row for n, row in enumerate(images)
    ]
    for row in rows:
        Image.new("RGB", (128, 96), (row["id"], 0, 0)).save(folder / "images" / row["file_name"])
    document = {"images": rows, "categories": [{"id": 1, "name": "onion"}]}
    document["annotations"] = [onion | {"image_id": row["id"]} for row in rows[:-1]]
    (folder / "test.json").write_text(json.dumps(document))
    return folder / "test.json"


def test_a_reports_files_score_to_its_own_figures(finished_demo):
    project = Project.open(finished_demo[0])
    result = project.store.result_of(project.require("cobe_report"))
    scores = score("objects", f"{result.path}/truth.json", f"{result.path}/predictions.json")
    assert scores == result.read_json("report.json")["test"]


def test_pictures_are_scored_on_the_shared_tuples(stand_in, tmp_path):
    truth, out = write_pictures(tmp_path, [{}] * 3), tmp_path / "out"
    report = score("checkpoint", stand_in, "--truth", truth, "--out", out)
    assert report["shared"] == {"unit": "tuples", "both": 1, "checkpoint": 3, "truth": 2}
    assert report["test"] == {"mAP": 100, "noun mAP": 100} and report["samples"]["frames"] == 3
    assert report["left_out"] is None and "does not say which videos" in report["message"]
    assert score("objects", out / "truth.json", out / "predictions.json") == report["test"]
    assert "By kind of context" in (out / "report.html").read_text()


def test_truth_without_contexts_is_scored_on_the_shared_nouns(stand_in, tmp_path):
    truth = write_pictures(tmp_path, [{}] * 2, ONION | {"contexts": []})
    report = score("checkpoint", stand_in, "--truth", truth, "--out", out := tmp_path / "out")
    assert score("objects", out / "truth.json", out / "predictions.json") == report["test"]
    assert (report["shared"]["unit"], report["test"]["mAP"]) == ("nouns", 100)
    assert report["tuples"] == [{"noun": "onion", "context": "", "boxes": 1, "AP": 100}] and report["best"]


def test_what_cannot_be_scored_is_refused(stand_in, tmp_path):
    with pytest.raises(ShowtellError, match=r"share no tuples.*onion, chopped.*onion, red"):
        score(
            "checkpoint",
            stand_in,
            "--truth",
            write_pictures(tmp_path, [{}] * 2, ONION | {"contexts": ["red"]}),
        )
    with pytest.raises(ShowtellError, match="is 128 x 96, and its boxes are for 64 x 64"):
        score("checkpoint", stand_in, "--truth", write_pictures(tmp_path, [{"height": 64}] * 2))
    (tmp_path / "images/1.png").unlink()
    with pytest.raises(ShowtellError, match=r"the picture 1\.png, which is not in"):
        score("checkpoint", stand_in, "--truth", tmp_path / "test.json")


def test_epic_is_scored_on_the_frames_of_actions_with_a_shared_tuple(stand_in, tmp_path):
    (tmp_path / NOUNS).write_text("noun_id,class_key\n1,onion")
    (tmp_path / VERBS).write_text("verb_id,class_key\n0,take\n1,peel")
    header = "video_id,start_timestamp,stop_timestamp,verb_class,noun_class,all_noun_classes"
    (tmp_path / ACTIONS).write_text(f"{header}\nP_1,0,0.5,0,1,[1]\nP_1,0.6,1.5,1,1,[1]")
    rows = ["video_id,frame,noun_class,bounding_boxes"]
    (tmp_path / "P/P_1").mkdir(parents=True)
    for frame in (1, 61, 121):  # taken, peeled, and left alone
        rows.append(f'P_1,{frame},1,"[(10, 10, 20, 20)]"')
        Image.new("RGB", (64, 48)).save(tmp_path / f"P/P_1/{frame:010d}.jpg")
    (tmp_path / "boxes.csv").write_text("\n".join(rows))
    report = score("checkpoint", stand_in, "--truth", tmp_path / "boxes.csv")
    assert report["samples"] == {"frames": 1, "tuples": 1, "videos": 1}
    assert report["by_kind"] == [{"kind": "verb", "tuples": 1, "boxes": 1, "mAP": 100}]


def test_videos_that_a_checkpoint_trained_on_are_left_out(stand_in, finished_demo, tmp_path):
    project = Project.open(finished_demo[0])
    trained = Shards.of(project.store, project.require("cobe_shards")).distinct("video", "train")[0]
    truth = write_pictures(tmp_path, [{"video": trained}, {"video": "new.mp4"}, {}])
    folder = project.store.result_of(project.require("cobe_checkpoint")).path
    for checkpoint in (project.folder, folder):
        report = score("checkpoint", checkpoint, "--truth", truth)
        assert (report["left_out"], report["samples"]["frames"]) == ([trained], 2)


def test_pictures_of_no_video_can_be_a_projects_test_set(stand_in, demo):
    shutil.rmtree(demo / "truth/boxes")
    write_pictures(demo / "truth/boxes", [{}] * 3)
    run(demo, "cobe_shards")
    project = Project.open(demo)
    truth = truth_in_shards(Shards.of(project.store, project.require("cobe_shards")), "test")
    assert sorted(scene.video for scene in truth.scenes) == ["0.png", "1.png", "2.png"]
    assert truth.scenes[0].picture().size == (64, 48)
    assert list(files_beside_boxes(project).values()) == [project.folder / "truth/boxes/images"]
    report = score("checkpoint", demo, "--project", demo)
    assert (report["samples"], report["left_out"]) == ({"frames": 3, "tuples": 1, "videos": 3}, [])


def test_labelled_videos_are_left_out_if_cobe_learned_them_and_named_if_its_labeller_did(
    stand_in, finished_demo, tmp_path, monkeypatch
):
    truth = write_pictures(tmp_path, [{"video": "P01_01"}, {"video": "new.mp4"}, {}])
    report = score("checkpoint", finished_demo[0], "--truth", truth)
    assert report["left_out"] == [] and "trained on 1 of these videos, such as P01_01" in report["message"]

    settings = report["lineage"]["settings"] | {"cobe.labelled": "after"}
    monkeypatch.setattr(Origin, "lineage", lambda _: report["lineage"] | {"settings": settings})
    tuned = score("checkpoint", finished_demo[0], "--truth", truth)
    assert (tuned["left_out"], tuned["samples"]["frames"]) == (["P01_01"], 2)


def test_a_noun_counts_only_in_the_pictures_where_it_is_spoken(stand_in, tmp_path):
    for spoken, precision in [(["onion"], 50), (["pan"], 100)]:
        truth = write_pictures(tmp_path, [{"spoken": spoken}, {"spoken": ["onion"]}, {"spoken": []}])
        document = json.loads(truth.read_text())
        truth.write_text(json.dumps(document | {"annotations": document["annotations"][1:]}))
        assert score("checkpoint", stand_in, "--truth", truth)["test"]["mAP"] == precision


def test_a_video_classifier_gets_clips_from_a_project_and_refuses_pictures(
    stand_in, finished_demo, tmp_path, monkeypatch
):
    clips = []
    classifier = SimpleNamespace(is_video=True, frames=4, classify=lambda c: clips.append(c) or np.ones(1))
    crossed = CrossedDetector(StandIn(), classifier)
    crossed.card |= {"label_words": [["chopped"]], "tuples": [(food, "chopped") for food in FOODS]}
    monkeypatch.setattr(Origin, "load", lambda *_: crossed)
    report = score("checkpoint", stand_in, "--project", finished_demo[0])
    assert len(clips) == report["samples"]["frames"] and all(row["has label"] for row in report["tuples"])
    assert max(len({picture.tobytes() for picture in clip}) for clip in clips) == 4
    with pytest.raises(ShowtellError, match=r"video classifier, and of 0\.png there are only pictures"):
        score("checkpoint", stand_in, "--truth", write_pictures(tmp_path, [{}] * 2))


def test_the_report_command_prints_the_scores_by_kind(finished_demo):
    asked = ["report", "cobe", "--project", str(finished_demo[0])]
    [row] = json.loads(CliRunner().invoke(cli.app, [*asked, "--json"]).stdout)["by_kind"]
    lines = [line.split() for line in CliRunner().invoke(cli.app, asked).stdout.splitlines()]
    assert ["adjective", str(row["tuples"]), str(row["boxes"]), f"{row['mAP']:.1f}"] in lines
