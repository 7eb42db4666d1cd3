import shutil
from pathlib import Path

import pytest

from showtell.assets.errors import ShowtellError
from tests.footage import write_video
from tests.projects import add_scenes, computed, invoke, record, report, run, splits, write_srt


def test_a_score_leads_back_to_all_that_made_it_without_dagsters_history(demo):
    shutil.rmtree(demo / ".dagster")
    found = invoke("lineage", "cobe_report", "--project", demo, "--json")
    assert found["test"] == report(demo, "cobe")["test"] and found["seed"] == 0
    assert (demo / "store" / found["checkpoint"]["path"] / "model.safetensors").exists()
    assert (demo / "store" / found["shards"]["path"] / found["shards"]["index"]).exists()
    assert all(splits(demo)[video] == split for split, videos in found["videos"].items() for video in videos)
    assert found["narration"]["recipe_003.mp4"].startswith("subtitle file recipe_003.")
    assert len(found["weights"]["timm/resnet18.a1_in1k"]) == 40
    assert found["weights"]["epic_detector"] == record(demo, "epic_detector").version
    assert found["settings"]["pseudo_boxes.threshold"] == 0.5 and "c3d.fps" not in found["settings"]
    assert found["libraries"].keys() >= {"torch", "ffmpeg", "showtell"} and found["code"][0].startswith(
        "source "
    )
    assert "pseudo_boxes.threshold = 0.5" in invoke("lineage", "cobe", "--project", demo)
    assert "frames.jpeg_quality" in invoke("lineage", "frames", "--project", demo)


def test_the_diff_names_each_kind_of_change(demo):
    train = [demo / "videos" / video for video, split in splits(demo).items() if split == "train"]
    train[0].unlink()
    write_video(train[1], seed=1)
    for path in demo.glob(f"videos/{train[2].stem}.*"):
        path.rename(path.with_name(f"[b]\x1b{path.name}"))
    for path in set(demo.glob(f"videos/{train[3].stem}.*")) - {train[3]}:
        path.unlink()
    write_srt(train[3].with_suffix(".srt"), (0, 2, "One whole lemon."))
    write_video(demo / "videos/new.mp4", seed=2)
    run(demo, "cobe_report", settings={"pseudo_boxes.threshold": 0.45})
    videos, settings = invoke("lineage", "cobe_report", "--diff", "--project", demo, "--json")["changes"]
    assert videos.startswith(
        "1 video added; 1 video removed; 1 video replaced; 1 video renamed; 1 video with other narration"
    )
    assert settings == "pseudo_boxes.threshold 0.5 → 0.45"
    assert report(demo, "cobe")["previous"]["paired"].keys() == {"mAP", "noun mAP"}
    assert "\x1b" not in invoke("lineage", "cobe_report", "--project", demo)


def test_the_previous_checkpoint_is_scored_on_todays_test_set(scenes):
    first = report(scenes)
    assert "previous" not in first and "is the first" in invoke(
        "lineage", "grounding", "--diff", "--project", scenes
    )
    add_scenes(scenes, "test", "x", "y")
    run(scenes)
    grown = report(scenes)
    assert grown["changes"] == ["2 videos added, 2 of them to test", "the checkpoint is the same"]

    add_scenes(scenes, "train", "z")
    run(scenes, settings={"grounding.training.learning_rate": 1e-9})
    latest = report(scenes)
    assert latest["previous"]["test"] == grown["test"] != first["test"]
    pair = latest["previous"]["paired"]["mIoU"]
    assert pair["difference"] == pytest.approx(latest["test"]["mIoU"] - grown["test"]["mIoU"], abs=0.02)
    assert pair["low"] <= pair["difference"] <= pair["high"] < 0
    said = invoke("lineage", "grounding_report", "--diff", "--project", scenes)
    assert "1 video added\n  grounding.training.learning_rate 0.01 → 1e-09\nAgainst the previous" in said
    assert computed(run(scenes, verify=True)) == {}
    assert "1e-09" in Path(invoke("report", "grounding", "--project", scenes, "--json")["page"]).read_text()

    history = invoke("history", "grounding", "--project", scenes, "--json")
    assert [row["test"] for row in history] == [first["test"], grown["test"], latest["test"]]
    past = invoke("lineage", "grounding_report", "--at", history[0]["name"], "--project", scenes, "--json")
    assert len(past["videos"]["test"]) == 6 and past["settings"]["grounding.training.learning_rate"] == 0.01


@pytest.mark.parametrize("name", ["99", "nothing", "../states/1", "1/2", ""])
def test_an_unknown_result_is_refused(scenes, name):
    with pytest.raises(ShowtellError, match="has no result"):
        invoke("report", "grounding", "--at", name, "--project", scenes)


def test_ready_made_features_owe_nothing_to_the_videos_beside_them(scenes, project):
    run(
        scenes,
        "grounding_report",
        settings={
            "videos.folder": str(project / "videos"),
            "narration.asr": "off",
            "frame_features.model": "off",
        },
    )
    add_scenes(scenes, "test", "x")
    run(scenes, "grounding_report")
    assert report(scenes)["changes"][0] == "1 video added, 1 of them to test"
    assert report(scenes)["lineage"]["narration"] == {}
