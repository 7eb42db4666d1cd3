import json

import pytest

from showtell.assets.detections.class_file import read_class_file
from showtell.assets.detections.detectron2_config import detectron2_folder, read_config
from showtell.assets.errors import ShowtellError
from tests.detectors import need_detectron2


@pytest.mark.parametrize(
    "text",
    [
        "pan\nchopping board\n",
        '\ufeff# mine\r\n"pan",,\r\n,,\r\n chopping  board ,,\r\n',
        '["pan", "chopping board"]',
        "pan\nboard:chopping\n",
        '{"categories": [{"id": 7, "name": "chopping board"}, {"id": 2, "name": "pan"}]}',
        "noun_id,class_key,nouns\n1,board:chopping,[]\n0,pan,[]\n",
    ],
)
def test_classes_are_read_in_order(tmp_path, text):
    (tmp_path / "classes").write_text(text)
    assert read_class_file(tmp_path / "classes").labels == {0: "pan", 1: "chopping board"}


@pytest.mark.parametrize(
    ("name", "text"),
    [("mine.txt", text) for text in ["pan, egg\n", "# none\n", "[1, 2]", "[]", '{"pan": 1}', "[pan"]]
    + [("mine.txt", text) for text in ["0 pan\n1 egg", "1. pan\n2. egg", "names:\n  0: pan"]]
    + [("mine.json", text) for text in ["null", '"pan"']],
)
def test_a_faulty_list_is_named(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(ShowtellError, match=name):
        read_class_file(tmp_path / name)


def test_an_accent_has_one_spelling_and_a_name_may_begin_with_a_number(tmp_path):
    (tmp_path / "mine.json").write_text(json.dumps(["cre\u0300me"]))
    (tmp_path / "mine.txt").write_text("7 up\npan")
    assert read_class_file(tmp_path / "mine.json").labels == {0: "cr\u00e8me"}
    assert read_class_file(tmp_path / "mine.txt").labels == {0: "7 up", 1: "pan"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("MODEL:\n  X: !!python/object/apply:os.mkdir [{ran}]", "base.yaml, line 2: .* never run"),
        ("MODEL: !!python/object/apply:eval [\"open('{ran}', 'w')\"]", "never run"),
        ("_BASE_: config.yaml", "builds on itself"),
        ("MODEL: [", "base.yaml, line 1"),
        ("names: [pan]", "no detectron2 configuration"),
    ],
)
def test_a_configuration_runs_no_code_and_its_faults_are_named(tmp_path, text, message):
    (tmp_path / "config.yaml").write_text("_BASE_: base.yaml")
    (tmp_path / "base.yaml").write_text(text.format(ran=tmp_path / "ran"))
    with pytest.raises(ShowtellError, match=message):
        read_config("config.yaml", tmp_path)
    assert not (tmp_path / "ran").exists()


def test_the_zoos_configurations_are_read_by_name_as_detectron2_reads_them(tmp_path):
    need_detectron2()
    from detectron2.config import get_cfg

    from showtell.models.detectors.detectron2_checkpoint import config_for_boxes

    zoo = detectron2_folder() / "model_zoo/configs"
    files = [*zoo.glob("COCO-Detection/faster*_3x.yaml"), *zoo.glob("COCO-Detection/retinanet*_1x.yaml")]
    assert len(files) > 5
    for file in files:
        theirs = get_cfg()
        theirs.merge_from_file(str(file))
        theirs.MODEL.WEIGHTS = ""
        (tmp_path / "dump.yaml").write_text(theirs.dump())
        for name in (f"COCO-Detection/{file.stem}", "dump.yaml"):
            ours = config_for_boxes(read_config(name, tmp_path).options, 80, "cuda")
            assert json.dumps(ours.MODEL) == json.dumps(theirs.MODEL)  # to which a list is as a tuple
    with pytest.raises(ShowtellError, match="neither a file"):
        read_config("COCO-Detection/absent.yaml", tmp_path)
