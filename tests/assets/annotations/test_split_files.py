import pytest

from showtell.assets.annotations.split_files import skipped_files, split_files
from showtell.assets.errors import ShowtellError


@pytest.mark.parametrize(
    ("expected", "ignored"),
    [
        (
            {"Train.CSV": "train", "myValidation.tsv": "val", "test-2.csv": "test"},
            ["notes.txt", "._test.csv"],
        ),
        (
            {"train.json": "train", "val_1.json": "val", "val_2.json": "test"},
            ["train_ids.json", "readme.txt"],
        ),
        ({"charades_sta_test.txt": "test"}, ["Charades_v1_test.csv", "Charades_v1_classes.txt"]),
        ({"highlight_val_release.jsonl": "val"}, ["highlight_test_release.jsonl", "sample_val_preds.jsonl"]),
        (
            {"youcookii_annotations_trainval.json": None},
            ["yc2_bb_val_annotations.json", "speech_sentences.csv"],
        ),
        (
            {"EPIC_train_action_labels.csv": "train"},
            ["EPIC_train_object_labels.csv", "EPIC_test_s1_timestamps.csv"],
        ),
        ({"instances_val2017.json": "val"}, ["captions_val2017.json"]),
        ({"latest.csv": None, "intervals.csv": None}, ["LICENSE.txt", "test.mp4"]),
        (
            {"monday.csv": None, "cooking class.csv": None, "taste test.csv": None, "lunch boxes.csv": None},
            [],
        ),
        (
            {
                "train.csv": "train",
                "val_results.csv": "val",
                "test_class_knife.csv": "test",
                "more.csv": None,
            },
            [],
        ),
        ({"monday.csv": None, "test set.csv": "test"}, []),
        ({"soup train.csv": "train", "soup test.csv": "test"}, []),
    ],
)
def test_a_folders_files(tmp_path, expected, ignored):
    for name in (*expected, *ignored):
        (tmp_path / name).touch()
    assert {path.name: split for path, split in split_files(tmp_path)} == expected
    assert skipped_files(tmp_path) == sorted(set(ignored) - {"._test.csv", "test.mp4"})


def test_boxes_are_picked_from_a_folder_with_both_kinds(write, tmp_path):
    write("youcookii_annotations_trainval.json", "")
    boxes = write("yc2_bb_val_annotations.json", "")
    assert split_files(tmp_path, boxes=True) == [(boxes, "val")]
    assert skipped_files(tmp_path, boxes=True) == ["youcookii_annotations_trainval.json"]


def test_one_file_is_taken_whatever_its_name(write):
    path = write("results.dat", "")
    assert split_files(path) == [(path, None)]
    assert skipped_files(path) == []


def test_nothing_found(tmp_path):
    with pytest.raises(ShowtellError, match="holds no annotation files"):
        split_files(tmp_path)
    with pytest.raises(ShowtellError, match="no such"):
        split_files(tmp_path / "absent")
