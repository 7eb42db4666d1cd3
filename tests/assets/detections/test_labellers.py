import json
from collections import Counter

import pytest

from showtell.assets.errors import ShowtellError
from showtell.assets.narration_matches.frequent_nouns import most_frequent
from showtell.assets.settings.file import validate
from tests.detectors import save_detectron2, save_owl
from tests.footage import write_video
from tests.projects import computed, invoke, make_project, record, rows, run, splits, write_srt

OWL = {"detector.model": "./owl", "precision": "float32"}


def labels(project, table):
    return {row["label"] for row in rows(project, table)}


def say(project, video, text):
    write_srt((project / "videos" / video).with_suffix(".srt"), (0, 2, text))


def test_a_detectron2_checkpoint_labels_and_each_of_its_files_counts(project):
    save_detectron2(project)
    (project / "nouns.csv").write_text("noun_id,class_key\n0,Nothing\n1,pan\n2,leek\n")
    settings = {"detector.model": "./model.pth", "detector.config": "config.yaml"}
    settings |= {"detector.classes_from": "nouns.csv", "pseudo_boxes.threshold": 0.05}
    run(project, "pseudo_boxes", settings=settings)
    assert labels(project, "detections") == {"pan", "leek"} and labels(project, "pseudo_boxes") == {"leek"}
    weights = invoke("lineage", "pseudo_boxes", "--project", project, "--json")["weights"]
    assert {"./model.pth", "config.yaml", "the detector's classes"} <= weights.keys()

    base = project / "narrow.yaml"
    base.write_text(f"# a comment\n{base.read_text()}")
    assert computed(run(project, "detections")) == {}
    base.write_text(base.read_text().replace("MIN_SIZE_TEST: 64", "MIN_SIZE_TEST: 48"))
    assert computed(run(project, "detections")) == {"detections": 3}
    (project / "nouns.csv").write_text("leek\npan\n")
    with pytest.raises(ShowtellError, match="do not fit a list of 2 classes"):
        run(project, "detections")


def test_an_open_vocabulary_comes_from_a_list_or_a_noun_file_with_its_synonyms(project):
    save_owl(project / "owl")
    run(project, "pseudo_boxes", settings=OWL | {"detector.classes": ["pan", "leek"]})
    assert labels(project, "detections") == {"pan", "leek"} and labels(project, "pseudo_boxes") == {"leek"}
    assert computed(run(project, "pseudo_boxes", settings={"detector.classes": ["leek", "pan"]})) == {}
    (project / "nouns.csv").write_text("noun_id,class_key,nouns\n9,onion,['leek']\n")
    run(project, "pseudo_boxes", settings={"detector.classes": [], "detector.classes_from": "nouns.csv"})
    assert labels(project, "pseudo_boxes") == {"onion"}


def test_the_narrations_nouns_come_from_train_and_stay_until_refitted(project):
    save_owl(project / "owl")
    run(project, "videos")
    for video, split in splits(project).items():
        say(project, video, "Cut the leek." if split == "train" else "Put the leek in the bowl.")
    settings = OWL | {"detector.classes_from": "narration", "split.val": 0, "split.test": 0}
    with pytest.raises(ShowtellError, match="No noun is spoken 3 times in the 1 training videos"):
        run(project, "detections", settings=settings)
    run(project, "detections", settings={"detector.min_spoken": 1})
    assert labels(project, "detections") == {"leek"}

    invoke("gc", "--project", project, "--delete")
    say(project, write_video(project / "videos/d.mp4", seed=3).name, "Put the leek in the pan.")
    assert set(computed(run(project, "detections")).values()) == {1}
    assert labels(project, "detections") == {"leek"}
    assert "Raise detector.refit" in record(project, "narration_matches").notes[0]
    assert computed(run(project, "detections", settings={"detector.refit": 1}))["detections"] == 4
    assert labels(project, "detections") == {"leek", "pan"}


def test_synonyms_count_as_one_noun():
    counts = Counter(fridge=3, refrigerator=2, pan=4, egg=4, leek=1)
    assert most_frequent(counts, 9, 2) == ["fridge", "egg", "pan"] and most_frequent(counts, 1, 2) == [
        "fridge"
    ]


@pytest.mark.parametrize(
    ("config", "settings", "message"),
    [
        ({"model_type": "owlv2"}, {}, "must be told what to find"),
        ({"id2label": {"0": "pan"}}, {"detector.classes": ["pan"]}, "classes of its own"),
        ({"model_type": "grounding-dino", "text_config": {}}, {}, "neither OWL-ViT nor OWLv2"),
        ({}, {"detector.model": "./owl/config.json"}, "set detector.config too"),
        ({}, {"detector.config": "a.yaml", "detector.classes": ["pan"]}, "must be a .pkl or .pth"),
        ({}, {"detector.config": "a.yaml", "detector.classes_from": "narration"}, "were trained on"),
        ({}, {"detector.classes": "pan,egg"}, "write a list"),
        ({}, {"detector.classes": ["pan"], "detector.classes_from": "narration"}, "clear the other"),
    ],
)
def test_settings_that_do_not_suit_the_model_are_named(narrated, config, settings, message):
    (narrated / "showtell.toml").write_text('narration.asr = "off"\n')
    (narrated / "owl/config.json").write_text(json.dumps(config | {"architectures": ["ObjectDetection"]}))
    with pytest.raises(ShowtellError, match=message):
        run(narrated, "narration_matches", settings=OWL | settings)


@pytest.fixture(scope="module")
def narrated(tmp_path_factory):
    folder = make_project(tmp_path_factory.mktemp("narrated"), ["a.mp4"])
    (folder / "owl").mkdir()
    return folder


def test_the_default_threshold_suits_the_kind_of_detector():
    def threshold(given):
        return validate(given).pseudo_boxes.threshold

    assert threshold({"detector.classes_from": "narration"}) < 0.5 < threshold({})
    assert threshold({"detector.model": "a.pth", "detector.classes": ["pan"], "detector.config": "a"}) == 0.7
    assert threshold({"detector.classes": ["pan"], "pseudo_boxes.threshold": 0.6}) == 0.6
