import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from showtell.assets.annotations.boxes import BoxedFrame, BoxedObject, BoxFile, read_boxes
from showtell.assets.annotations.nouns import NounClass
from showtell.assets.annotations.split_files import split_files
from showtell.assets.errors import ShowtellError

EPIC_HEADER = "noun_class,noun,participant_id,video_id,frame,bounding_boxes,contexts\n"
EPIC = EPIC_HEADER + (
    "7,board:wooden,P01,P01_01,056581,\"[(10, 20, 30, 40), (5, 5, 0, 9)]\",\"['wet', 'wash']\"\n"
    "8,mug,P01,P01_01,000031,[],\n"
    '8,mug,P01,P01_01,056581,"[(-4, 1900, 14, 50)]",\n'
)
NOUNS = [NounClass(7, "chopping board", ()), NounClass(8, "cup", ())]


def coco(*annotations, **image):
    return {
        "images": [{"id": 4, "file_name": "a.jpg", "width": 100, "height": 50, **image}],
        "categories": [{"id": 9, "name": "cup"}],
        "annotations": [{"image_id": 4, "category_id": 9, **annotation} for annotation in annotations],
    }


def test_epic_boxes_are_top_left_height_width(write):
    objects = (
        BoxedObject("chopping board", (20, 10, 60, 40), ("wet", "wash")),
        BoxedObject("cup", (1900, 0, 1950, 10)),
    )
    assert read_boxes(write("boxes.csv", EPIC), NOUNS) == BoxFile(
        [BoxedFrame("P01_01", 943.0, "P01/P01_01/0000056581.jpg", None, objects)], dropped=1, clamped=1
    )


def test_epic_without_a_noun_file_uses_the_noun_column(write):
    [frame] = read_boxes(write("boxes.csv", EPIC)).frames
    assert [thing.label for thing in frame.objects] == ["wooden board", "mug"]


@pytest.mark.parametrize(("fps", "time_s"), [("59.9400599400599", 943.943), ("29.97", 943.0)])
def test_epics_video_info_sets_the_clock_and_the_size(write, fps, time_s):
    write("EPIC_video_info.csv", f"video,resolution,duration,fps\nP01_01,1920x1080,1000,{fps}\n")
    [frame] = read_boxes(write("boxes.csv", EPIC)).frames
    assert frame.time_s == pytest.approx(time_s)
    assert (frame.size, frame.objects[1].box) == ((1920, 1080), (1900, 0, 1920, 10))


def test_coco(write):
    boxes = [{"bbox": [90, 10, 20, 20], "contexts": ["full"]}, {"bbox": [0, 0, 9, 9], "iscrowd": 1}]
    found = read_boxes(write("a.json", coco(*boxes, video="v.mp4", time_s=3)))
    cup = BoxedObject("cup", (90, 10, 100, 30), ("full",))
    frame = BoxedFrame("v.mp4", 3, "a.jpg", (100, 50), (cup,), crowds=(BoxedObject("cup", (0, 0, 9, 9)),))
    assert found == BoxFile([frame], dropped=1, clamped=1)
    assert read_boxes(write("a.json", coco())).frames == [BoxedFrame(None, None, "a.jpg", (100, 50), ())]


def test_youcook2_takes_its_times_from_the_steps(write):
    seen = {"xtl": 1, "ytl": 2, "xbr": 30, "ybr": 40, "occluded": 0, "outside": 0}
    egg = {"label": "egg", "boxes": [{**seen, "occluded": 1}, seen, {**seen, "outside": 1}]}
    segments = {"1": {"objects": [egg, {"label": "it", "boxes": [seen]}]}, "0": {"objects": []}}
    path = write("yc2_bb.json", {"database": {"v": {"rwidth": 720, "rheight": 405, "segments": segments}}})
    with pytest.raises(ShowtellError, match=r"put YouCook2's youcookii_annotations_trainval\.json beside it"):
        read_boxes(path)
    steps = [{"id": 0, "segment": [5, 8]}, {"id": 1, "segment": [20, 23]}]
    write("youcookii_annotations_trainval.json", {"database": {"v": {"annotations": steps}}})
    assert read_boxes(path) == BoxFile(
        [BoxedFrame("v", 21, None, (720, 405), (BoxedObject("egg", (1, 2, 30, 40)),))], dropped=3
    )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.csv",
            EPIC_HEADER + '9,x,P,P_1,1,"[(1, 2, 3, 4)]"',
            "line 2: noun_class 9 is not in the noun file",
        ),
        ("a.csv", EPIC_HEADER + '7,x,P,P_1,1,"[(1, 2, 3"', "line 2: .* is not a list"),
        ("a.csv", EPIC_HEADER + '7,x,P,P_1,1,"[1, 2, 3, 4]"', "line 2: a box is .top, left"),
        ("a.csv", EPIC_HEADER + "7,x,P,P_1,0,[]", "line 2: .*counted from 1"),
        ("a.csv", "video_id,frame,noun_class\n", "missing: bounding_boxes"),
        ("a.json", coco({"bbox": [1, 1, 2, 2], "image_id": 5}), r"annotations\[0\]: image 5"),
        ("a.json", coco({"bbox": [1, 1, 2, 2], "category_id": 5}), "category 5"),
        ("a.json", coco({"bbox": [1, 1, 2, 2], "contexts": "full"}), "a list of words"),
        ("a.json", coco({"bbox": [1, 1, 2, 2], "contexts": [{"word": "a", "kind": "VB"}]}), "kind of 'a'"),
        ("a.json", coco({"bbox": "1122"}), "bbox is .x, y, width, height."),
        ("a.json", coco({}), "'bbox' is missing"),
        ("a.json", [{"image_id": 1, "score": 0.5}], "a list of results"),
        ("a.json", {"images": []}, "expected COCO"),
    ],
)
def test_a_fault_is_named_with_its_file_and_place(write, name, content, message):
    with pytest.raises(ShowtellError, match=f"{name}.*{message}"):
        read_boxes(write(name, content), NOUNS)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(*[st.integers(-30, 120)] * 4), max_size=6))
def test_epic_and_coco_agree_and_every_box_is_kept_or_counted(tmp_path_factory, boxes):
    folder = tmp_path_factory.mktemp("boxes")
    (folder / "a.csv").write_text(EPIC_HEADER + f'8,cup,P,P_1,1,"{[(y, x, h, w) for x, y, w, h in boxes]}"')
    document = coco(*({"bbox": list(box)} for box in boxes), width=999, height=999)
    (folder / "a.json").write_text(str(document).replace("'", '"'))
    from_epic, from_coco = read_boxes(folder / "a.csv"), read_boxes(folder / "a.json")
    kept = [thing for frame in from_epic.frames for thing in frame.objects]
    assert kept == list(from_coco.frames[0].objects)
    assert len(kept) + from_epic.dropped == len(boxes)
    assert all(0 <= x0 < x1 and 0 <= y0 < y1 for x0, y0, x1, y1 in (thing.box for thing in kept))


def test_real_coco_photographs(test_data):
    [(path, _)] = split_files(test_data / "photos", boxes=True)
    found = read_boxes(path)
    assert len(found.frames) == 178
    assert sum(len(frame.objects) for frame in found.frames) + found.dropped == 1652


def test_youcook2s_public_test_file_has_no_boxes(test_data):
    with pytest.raises(ShowtellError, match="every box is empty"):
        read_boxes(test_data / "annotations/youcook2/yc2_bb_public_test_annotations.json")
