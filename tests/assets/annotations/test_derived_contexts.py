import pytest

from showtell.assets.annotations.boxes import read_boxes
from showtell.assets.annotations.epic_actions import ACTIONS, NOUNS, VERBS
from showtell.assets.errors import ShowtellError

ACTION_HEADER = "video_id,start_timestamp,stop_timestamp,verb_class,noun_class,all_noun_classes\n"
SEEN = {"xtl": 1, "ytl": 2, "xbr": 30, "ybr": 40, "occluded": 0, "outside": 0}


def kinds_in(file):
    return [[(thing.label, dict(thing.kinds)) for thing in frame.objects] for frame in file.frames]


@pytest.fixture
def epic(write):
    write(NOUNS, "noun_id,class_key\n0,Nothing\n1,pan\n2,mushroom\n3,board:chopping\n")
    write(VERBS, "verb_id,class_key\n0,take\n1,put-in\n")
    write(ACTIONS, ACTION_HEADER + 'P_1,00:00:00.50,00:00:01.50,1,2,"[2, 1]"\nP_2,0:00,0:09,0,1,[1]\n')
    rows = [(1, "wok", 61), (2, "mushrooms", 61), (3, "board", 61), (1, "wok", 121)]
    lines = [f'{number},{noun},P_1,{frame},"[(1, 2, 3, 4)]"' for number, noun, frame in rows]
    return write("boxes.csv", "\n".join(["noun_class,noun,video_id,frame,bounding_boxes", *lines]))


def test_an_epic_box_gets_the_verb_that_acts_on_it_and_the_actions_other_nouns(epic):
    found = read_boxes(epic, derive_contexts=True)
    acted_on = ("mushroom", {"pan": "noun", "put in": "verb"})
    assert kinds_in(found) == [
        [("pan", {"mushroom": "noun"}), acted_on, ("chopping board", {})],
        [("pan", {})],
    ]
    assert found.contexts_from and not read_boxes(epic).contexts_from


def test_actions_that_cannot_be_named_are_reported(epic, write):
    write(ACTIONS, ACTION_HEADER + "P_1,0,1,7,2,[2]\n")
    with pytest.raises(ShowtellError, match="line 2: verb class 7 is not in the verb file"):
        read_boxes(epic, derive_contexts=True)
    epic.with_name(VERBS).unlink()
    found = read_boxes(epic, derive_contexts=True)
    assert not found.contexts_from and VERBS in found.notes[0]


def test_actions_of_other_videos_leave_the_boxes_plain(epic, write):
    write(ACTIONS, ACTION_HEADER + "P_2,0,9,0,1,[1]\n")
    found = read_boxes(epic, derive_contexts=True)
    assert not found.contexts_from and "none has a context" in found.notes[0]


def test_youcook2_takes_contexts_from_the_steps_sentence_unless_people_gave_some(write):
    def read(*boxes):
        segments = {"0": {"objects": [{"label": "tomatoes", "boxes": boxes}]}}
        path = write("yc2_bb.json", {"database": {"v": {"rwidth": 720, "segments": segments}}})
        return read_boxes(path, derive_contexts=True)

    step = {"id": 0, "segment": [5, 7], "sentence": "add the chopped tomatoes to the pan"}
    write("youcookii_annotations_trainval.json", {"database": {"v": {"annotations": [step]}}})
    assert kinds_in(read(SEEN)) == [[("tomato", {"add": "verb", "chopped": "adjective", "pan": "noun"})]]
    labelled = read(SEEN, SEEN | {"contexts": ["red"]})
    [frame] = labelled.frames
    assert (frame.time_s, frame.objects[0].contexts, labelled.contexts_from) == (6, ("red",), "")
