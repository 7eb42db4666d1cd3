import pytest

from showtell.assets.annotations.box_file import BoxedFrame, BoxedObject, BoxFile
from showtell.assets.epic_detector.fit import fitted_to_picture
from showtell.assets.settings.file import flatten
from showtell.pipelines.demo.project import RCNN
from tests.detectors import need_detectron2, noise
from tests.projects import record, run

NOUNS = "noun_id,class_key\n0,Nothing\n1,pan\n2,egg\n3,leek\n4,board:chopping\n"


@pytest.mark.parametrize(
    ("engine", "videos", "score", "note"),
    [
        ("detectron2", 5, "held-out mAP", "on held-out videos"),
        ("torchvision", 2, "mAP on its training pictures", "on its own training pictures"),
    ],
)
def test_its_classes_are_those_with_boxes_and_it_always_reports_an_map(project, engine, videos, score, note):
    if engine == "detectron2":
        need_detectron2()
    lines = ["noun_class,video_id,frame,bounding_boxes"]
    for video in (f"P01_0{n}" for n in range(videos)):
        (folder := project / "images/P01" / video).mkdir(parents=True)
        noise(96, 64).save(folder / "0000000001.jpg")
        boxes = {1: "[(5, 5, 30, 30)]", 2: "[]", 3: "[(200, 200, 9, 9)]", 4: "[(30, 60, 90, 90)]"}
        lines += [f'{noun},{video},1,"{box}"' for noun, box in boxes.items()]
    (project / "boxes.csv").write_text("\n".join(lines))
    (project / "nouns.csv").write_text(NOUNS)
    epic = {"boxes": "boxes.csv", "images": "images", "nouns": "nouns.csv", "engine": engine}
    epic |= {"network": RCNN, "training": {"epochs": 1}}
    run(project, "epic_detector", settings=flatten({"epic": epic}))
    made = record(project, "epic_detector")
    assert [row["class"] for row in made.metadata["by class"]] == ["chopping board", "pan"]
    assert made.metadata["boxes dropped"] == made.metadata["boxes clamped"] == videos
    assert f"{made.metadata[score]:.1f} {note}" in made.notes[0]


def test_boxes_follow_a_picture_that_was_scaled_down(tmp_path):
    noise(96, 54).save(tmp_path / "a.jpg")
    frame = BoxedFrame(None, None, "a.jpg", (1920, 1080), (BoxedObject("pan", (200, 100, 400, 1080)),))
    assert fitted_to_picture(frame, tmp_path, BoxFile()).objects[0].box == pytest.approx((10, 5, 20, 54))
