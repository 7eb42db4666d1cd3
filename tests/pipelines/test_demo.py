from random import Random

import numpy as np

from showtell.assets.annotations.boxes import read_boxes
from showtell.assets.narration.subtitles import read_subtitles
from showtell.assets.videos.scan import content_id
from showtell.pipelines.demo.corpus import CorpusSize, write_corpus
from showtell.pipelines.demo.drawing import draw_frame, draw_table
from showtell.pipelines.demo.script import HEIGHT, WIDTH, write_script


def test_each_moment_has_one_answer_and_the_boxes_hold_every_food_pixel():
    for seed in range(20):
        script = write_script(Random(seed), 2, 3)
        assert len({(act.verb, act.food.noun) for scene in script for act in scene.acts}) == 6
        picture, boxes = draw_frame(script, script[0].acts[0].start_s + 0.4)
        food = (np.asarray(picture) != np.asarray(draw_table(script[0].look))).any(-1)
        for x0, y0, x1, y1 in boxes.values():
            assert x0 >= 0 and y0 >= 0 and x1 <= WIDTH and y1 <= HEIGHT
        for x0, y0, x1, y1 in boxes.values():
            food[y0:y1, x0:x1] = False
        assert not food.any()


def test_the_control_moves_the_narration_and_nothing_else(tmp_path):
    for name, shuffled in (("plain", False), ("control", True)):
        write_corpus(tmp_path / name, CorpusSize(narrated=1, test=1, labelled=1), 0, shuffled)

    def narration(name, video):
        [path] = [p for p in (tmp_path / name / "videos").glob(f"recipe_00{video}.*") if p.suffix != ".mp4"]
        return [word.text for word in read_subtitles(path)]

    assert narration("control", 0) == narration("plain", 1) != narration("plain", 0)
    for file in ("videos/recipe_000.mp4", "truth/moments/test.json", "truth/boxes/test.csv"):
        assert content_id(tmp_path / "plain" / file) == content_id(tmp_path / "control" / file)
    first = read_boxes(tmp_path / "plain/truth/boxes/test.csv").frames[0]
    drawn = draw_frame(write_script(Random(0), 2, 3), first.time_s)[1]
    assert {(o.label, *o.contexts, o.box) for o in first.objects} == {
        (f.noun, f.state, b) for f, b in drawn.items()
    }
