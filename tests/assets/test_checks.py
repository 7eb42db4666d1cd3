import json

import pytest

from showtell.assets.errors import ShowtellError
from showtell.assets.graph import stage_named
from showtell.assets.project import Project
from showtell.assets.settings.file import save_settings
from showtell.assets.step import RunOptions
from showtell.assets.store.ledger import Ledger
from showtell.assets.store.promoted import promoted
from showtell.assets.update import update
from tests.projects import add_scenes, computed, invoke, record, rows, run, shards, verdicts

UNTRAINED = {"grounding.training.learning_rate": 1e-9}


def holder(folder):
    return promoted(Project.open(folder).store, "grounding").record.location


def passed(folder, asset):
    return {name: verdict.passed for name, verdict in verdicts(folder, asset).items()}


def test_a_video_whose_samples_are_in_another_split_than_the_ledgers_blocks_training(scenes):
    row = shards(scenes, "grounding_shards").live("train")[0]
    Ledger(Project.open(scenes).store).add({f"id:{row['video_id']}": "test"})
    assert (
        verdicts(scenes, "grounding_shards")["no_video_in_two_splits"].message
        == f"{row['video']} is in train and in test."
    )
    save_settings(scenes, UNTRAINED)
    with pytest.raises(ShowtellError, match="no_video_in_two_splits"):
        update(Project.open(scenes), stage_named("grounding_checkpoint"), RunOptions())


def test_the_shares_set_aside_and_narrated_are_held_against_their_settings(project):
    run(project, "narration")
    assert passed(project, "videos") | passed(project, "narration") == {
        "few_videos_set_aside": True,
        "narration_coverage": True,
    }
    (project / "videos/broken.mp4").write_bytes(b"no video")
    (project / "videos/a.srt").unlink()
    run(project, "narration")
    [aside], [narrated] = (verdicts(project, asset).values() for asset in ("videos", "narration"))
    assert (aside.passed, aside.metadata["percent set aside"]) == (False, 25)
    assert (narrated.passed, narrated.metadata["percent narrated"]) == (False, 66.7)
    save_settings(project, {"checks.max_set_aside": 0.25, "checks.min_narrated": 0.6})
    assert all((passed(project, "videos") | passed(project, "narration")).values())


def test_the_yield_counts_each_classs_boxes_and_mentions(demo):
    verdict = verdicts(demo, "pseudo_boxes")["pseudo_box_yield"]
    boxes, matches = (
        [row["label"] for row in rows(demo, name)] for name in ("pseudo_boxes", "narration_matches")
    )
    assert {row["class"]: (row["boxes"], row["times spoken"]) for row in verdict.metadata["by class"]} == {
        label: (boxes.count(label), matches.count(label)) for label in matches
    }
    assert verdict.passed
    run(demo, "pseudo_boxes", settings={"pseudo_boxes.threshold": 1.0})
    assert passed(demo, "pseudo_boxes") == {"pseudo_box_yield": False}


def test_a_worse_checkpoint_is_not_promoted_and_a_better_one_is(scenes):
    first = record(scenes, "grounding_checkpoint").location
    assert holder(scenes) == first and all(passed(scenes, "grounding_checkpoint").values())
    run(scenes, settings=UNTRAINED)
    assert not passed(scenes, "grounding_checkpoint")["no_worse_than_promoted"]
    assert holder(scenes) == first != record(scenes, "grounding_checkpoint").location
    assert invoke("path", "grounding_checkpoint", "--promoted", "--project", scenes).strip().endswith(first)

    add_scenes(scenes, "val", "one more")
    run(scenes, settings={"grounding.training.learning_rate": 0.01})  # trains the very same weights
    scores = verdicts(scenes, "grounding_checkpoint")["no_worse_than_promoted"].metadata
    assert scores["val mIoU"] == scores["promoted checkpoint's val mIoU"]
    assert holder(scenes) == record(scenes, "grounding_checkpoint").location != first
    review = record(scenes, "grounding_promotion")
    assert computed(run(scenes, verify=True)) == {} and record(scenes, "grounding_promotion") == review


def test_with_no_model_the_promoted_one_stays(scenes):
    first = holder(scenes)
    run(scenes, settings={"grounding.min_queries": 999})
    assert not any(passed(scenes, "grounding_checkpoint").values()) and holder(scenes) == first


def test_a_checkpoint_that_knows_no_tuple_does_not_replace_one_that_does(demo):
    first = promoted(Project.open(demo).store, "cobe").record.location
    run(demo, "cobe_checkpoint", settings={"cobe.annotations": "", "cobe.min_tuple_boxes": 100_000})
    assert not passed(demo, "cobe_checkpoint")["no_worse_than_promoted"]
    assert promoted(Project.open(demo).store, "cobe").record.location == first


def test_where_position_tells_all_an_untrained_model_fails_against_the_baseline(scenes):
    for path in (scenes / "labels").iterdir():
        entries = json.loads(path.read_text())
        path.write_text(
            json.dumps({name: entry | {"timestamps": [[0, 8]]} for name, entry in entries.items()})
        )
    run(scenes, settings=UNTRAINED | {"grounding.training.epochs": 1})
    verdict = verdicts(scenes, "grounding_checkpoint")["beats_baseline_on_val"]
    assert not verdict.passed and verdict.metadata["baseline's val mIoU"] == 100
