"""Objects that the detector saw and nobody named."""

from showtell.assets.cobe.dataset import CobeData
from showtell.assets.cobe.lessons import narrated_lesson
from showtell.assets.cobe.samples import unnamed_boxes
from showtell.assets.graph import open_experiment
from tests.projects import shards


def test_neither_a_doubtful_box_nor_a_second_name_for_a_named_one_counts():
    named = {"box": [0, 0, 10, 10], "score": 0.9}
    again, other = {"box": [0, 0, 10, 12], "score": 0.8}, {"box": [5, 0, 20, 10], "score": 0.7}
    doubtful = {"box": [30, 30, 40, 40], "score": 0.69}
    assert unnamed_boxes([named, again, other, doubtful], [named], 0.7) == [other["box"]]


def test_training_gets_them_unless_they_are_to_be_background(finished_demo):
    data = CobeData(shards(finished_demo[0], "cobe_shards"))

    def count(given):
        lesson = narrated_lesson(data, open_experiment(finished_demo[0], given).settings.cobe)
        return sum(len(frame.unnamed) for frame in lesson.train)

    assert count({}) > 0 == count({"cobe.unnamed": "background"})


def test_a_dropped_class_is_unnamed_and_shards_need_not_list_any(finished_demo, monkeypatch):
    stored = shards(finished_demo[0], "cobe_shards")
    things = [{"noun": noun, "box": [x, 0, 9, 9], "contexts": []} for x, noun in enumerate(["egg", "pan"])]
    header = {"width": 9, "height": 9, "spoken": ["egg", "pan"], "things": things}
    monkeypatch.setattr(stored, "header", lambda row: header)
    assert CobeData(stored).frames("train", ["pan"])[0].unnamed == [[0, 0, 9, 9]]
