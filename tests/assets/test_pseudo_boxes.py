import json

from showtell.assets.pseudo_boxes.persistence import keep_persistent
from showtell.assets.pseudo_boxes.select import boxes_by_second, keep_spoken
from showtell.assets.settings.schema import PseudoBoxes
from tests.footage import run_ffmpeg
from tests.projects import computed, record, rows, run, write_srt


def test_a_box_needs_its_own_class_spoken_nearby_and_takes_the_nearest_word():
    matches = [{"label": "pan", "start_s": 4.0}, {"label": "egg", "start_s": 9.5}]
    matches.append({"label": "pan", "start_s": 6.5})
    found = [{"time_s": second, "label": "pan", "score": 0.9} for second in range(12)]
    found.append({"time_s": 9, "label": "egg", "score": 0.69})
    kept = keep_spoken(found, matches, PseudoBoxes())
    assert {row["time_s"]: row["match"] for row in kept} == {2: 0, 3: 0, 4: 0, 5: 0, 6: 2, 7: 2, 8: 2}


def test_a_box_must_persist_in_those_neighbours_that_were_looked_at():
    def persistent(neighbours, looked_at, **second_two):
        found = [{"time_s": n, "label": "pan", "score": 0.9, "box": [n, 0, n + 10, 10]} for n in range(3)]
        found[2] |= second_two
        settings = PseudoBoxes(threshold=0.7, neighbours=neighbours)
        return bool(list(keep_persistent([found[1]], boxes_by_second(found), looked_at, settings)))

    assert persistent(2, {0, 1, 2}) and persistent(2, {0, 1, 2}, score=0.35)
    for gone in ({"label": "egg"}, {"score": 0.34}, {"box": [8, 0, 18, 10]}):
        assert not persistent(2, {0, 1, 2}, **gone) and not persistent(1, {1, 2}, **gone)
        assert (
            persistent(1, {0, 1, 2}, **gone) and persistent(2, {0, 1}, **gone) and persistent(2, {1}, **gone)
        )


def test_persistence_runs_no_detector_and_is_in_no_key_while_it_is_off(demo):
    before = rows(demo, "pseudo_boxes")
    assert computed(run(demo, "pseudo_boxes", settings={"pseudo_boxes.neighbour_iou": 0.8})) == {}
    assert computed(run(demo, "pseudo_boxes", settings={"pseudo_boxes.neighbours": 2})) == {"pseudo_boxes": 9}
    after = rows(demo, "pseudo_boxes")
    assert 0 < len(after) < len(before) and all(row in before for row in after)


def test_the_detector_sees_only_frames_near_a_match(demo):
    spoken = rows(demo, "narration_matches")
    for box in rows(demo, "detections"):
        assert any(m["video"] == box["video"] and abs(m["start_s"] - box["time_s"]) <= 2.0001 for m in spoken)
    metadata = record(demo, "detections").metadata
    assert 0 < metadata["frames near a match"] < metadata["frames in all"]


def test_a_new_threshold_or_a_narrower_window_loads_no_detector(demo):
    before = len(rows(demo, "pseudo_boxes"))
    assert computed(run(demo, "pseudo_boxes", settings={"pseudo_boxes.threshold": 0.8})) == {
        "pseudo_boxes": 9
    }
    assert 0 < len(rows(demo, "pseudo_boxes")) < before
    tallies = run(demo, "pseudo_boxes", settings={"pseudo_boxes.window_s": 1})
    assert tallies["detections"].load_seconds == 0


def test_detr_boxes_the_spoken_object_in_a_real_photograph(tmp_path, test_data):
    coco = json.loads((test_data / "photos/instances.json").read_text())
    [pizza] = [category["id"] for category in coco["categories"] if category["name"] == "pizza"]
    truth = max((a for a in coco["annotations"] if a["category_id"] == pizza), key=lambda a: a["area"])
    [name] = [image["file_name"] for image in coco["images"] if image["id"] == truth["image_id"]]
    (tmp_path / "videos").mkdir()
    photo = next((test_data / "photos").rglob(name))
    run_ffmpeg(
        "-loop", 1, "-i", photo, "-t", 1, "-r", 2, "-pix_fmt", "yuv444p", tmp_path / "videos/still.mp4"
    )
    write_srt(tmp_path / "videos/still.srt", (0, 1, "Two pizzas with mozzarella, and more mozzarella."))
    run(tmp_path, "pseudo_boxes")
    x, y, width, height = truth["bbox"]
    errors = [
        max(
            abs(ours - theirs) for ours, theirs in zip(row["box"], [x, y, x + width, y + height], strict=True)
        )
        for row in rows(tmp_path, "pseudo_boxes")
        if row["label"] == "pizza"
    ]
    assert min(errors) < 0.1 * width
    assert "mozzarella (2)" in record(tmp_path, "pseudo_boxes").notes[0]
