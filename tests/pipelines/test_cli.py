import json
import subprocess
import sys
from pathlib import Path

import pytest
from pycocotools.coco import COCO

from showtell.assets.graph import STAGES
from tests.footage import read_time, write_video
from tests.projects import rows, showtell, showtell_json


def test_the_demo_runs_every_asset_around_a_corrupt_file_and_a_second_run_computes_nothing(
    finished_demo, demo
):
    _, first = finished_demo
    assert list(first) == [stage.name for stage in STAGES]
    assert all(counts["computed"] > 0 for counts in first.values()) and first["videos"]["failed"] == 1
    second = showtell_json("run", "--project", demo)
    assert {name: (c["computed"], c["reused"]) for name, c in second.items()} == {
        name: (0, counts["computed"]) for name, counts in first.items()
    }
    assert all(counts["load_seconds"] < 0.1 for counts in second.values())
    failure = json.loads(showtell("table", "failures", "--project", demo).stdout)
    assert (failure["video"], failure["stage"]) == ("broken.mp4", "videos")


def test_reports_give_scores_baselines_truth_and_lineage(demo):
    grounding, cobe = (showtell_json("report", model, "--project", demo) for model in ("grounding", "cobe"))
    assert grounding["test"].keys() == grounding["baselines"]["fixed position"].keys() >= {"R1@0.5", "R5@0.7"}
    assert grounding["samples"] == {"queries": 12, "videos": 2} and "annotations" in grounding["truth"]
    assert cobe["test"]["mAP"] < cobe["baselines"]["true box, guessed context"]["mAP"]  # after four steps
    assert cobe["lineage"]["videos"]["test"] == ["recipe_000.mp4", "recipe_001.mp4"]
    assert cobe["lineage"]["assets"]["pseudo_boxes"]["settings"]["pseudo_boxes.threshold"] == 0.5
    assert "baseline: fixed box" in showtell("report", "cobe", "--project", demo).stdout
    assert Path(
        showtell("path", "cobe_checkpoint", "--project", demo).stdout.strip(), "model.safetensors"
    ).exists()


def test_status_says_what_is_stale_and_why(demo):
    def stale():
        assets = showtell_json("status", "--project", demo)["assets"]
        return {name: asset["why"] for name, asset in assets.items() if asset["state"] != "current"}

    assert stale() == {}
    settings = demo / "showtell.toml"
    settings.write_text(settings.read_text().replace("threshold = 0.5", "threshold = 0.6"))
    assert list(stale()) == ["pseudo_boxes", "cobe_shards", "cobe_checkpoint", "cobe_report"]
    assert stale()["pseudo_boxes"] == "pseudo_boxes.threshold 0.5 → 0.6"
    assert "out of date" in showtell("report", "cobe", "--project", demo).stderr
    write_video(demo / "videos/new.mp4")
    assert "1 new" in stale()["videos"] and "c3d_weights" not in stale()
    plan = showtell_json("run", "--project", demo, "--dry-run")
    assert (plan["frames"]["videos"], plan["epic_detector"]["videos"]) == (1, 0)
    assert plan["frames"]["estimated_bytes"] > 0


def test_a_first_run_makes_the_project_here_and_frames_export_at_their_second(tmp_path):
    write_video(tmp_path / "clips/[b]\x1b/a.mp4")
    (tmp_path / "clips/[red]\x1b[2J.mp4").touch()
    assert "frames" in showtell("run", "clips", "--dry-run", cwd=tmp_path).stdout
    assert [path.name for path in tmp_path.iterdir()] == ["clips"]
    said = showtell(
        "run", "clips", "--select", "frames", "--set", "frames.jpeg_quality=80", cwd=tmp_path
    ).stderr
    assert r"[red]\x1b[2J.mp4: The file is empty" in said
    assert {"jpeg_quality = 80", 'folder = "./clips"'} <= set(
        (tmp_path / "showtell.toml").read_text().splitlines()
    )
    showtell("export", "frames", "out", cwd=tmp_path)
    found = {path.name: read_time(path.read_bytes()) for path in (tmp_path / "out/[b]\x1b/a.mp4").iterdir()}
    assert found == {"000000.jpg": 0, "000001.jpg": 1, "000002.jpg": 2}


def test_the_coco_export_opens_in_pycocotools(demo, tmp_path):
    showtell("export", "coco", tmp_path / "out", "--project", demo)
    coco, boxes = COCO(tmp_path / "out/annotations.json"), rows(demo, "pseudo_boxes")
    x, y, width, height = coco.anns[1]["bbox"]
    assert len(coco.anns) == len(boxes) and [x, y, x + width, y + height] == pytest.approx(boxes[0]["box"])
    assert coco.cats[coco.anns[1]["category_id"]]["name"] == boxes[0]["label"]
    assert boxes[0]["label"] in coco.imgs[1]["spoken"]
    assert all((tmp_path / "out" / image["file_name"]).exists() for image in coco.imgs.values())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "nowhere"], "nowhere does not exist"),
        (["run", "--select", "frame"], "There is no asset frame"),
        (["run", "--set", "frames.quality=3"], "Did you mean frames.jpeg_quality"),
        (["run", "--set", "c3d.weights=missing.pth"], "missing.pth does not exist"),
        (["run", "empty"], "no videos"),
        (["run", "--set", "store.url=nothing://x"], "Cannot open nothing://x (store.url)"),
        (["report", "cobe"], "has not been made yet"),
        (["status", "--project", "videos"], "There is no showtell.toml"),
        (["demo", "videos"], "is not a demo"),
    ],
)
def test_a_mistake_gets_a_plain_error_and_changes_no_setting(project, arguments, message):
    (project / "empty").mkdir()
    before = (project / "showtell.toml").read_text()
    assert message in showtell(*arguments, cwd=project, fails=True).stderr
    assert (project / "showtell.toml").read_text() == before


def test_a_failed_asset_names_its_cause_and_the_others_finish(project):
    (project / "c3d.pth").touch()
    arguments = ["--select", "c3d_features", "--select", "frames", "--set", "c3d.weights=c3d.pth"]
    assert "Error: c3d_weights:" in showtell("run", *arguments, cwd=project, fails=True).stderr
    assert len(rows(project, "frames")) == 9 and rows(project, "failures") == []


def test_loading_the_definitions_and_a_run_with_nothing_to_do_import_no_torch(demo):
    program = f"""
import sys
from showtell.pipelines import cli, definitions
definitions.defs()
cli.app(["run", "--project", {str(demo)!r}], standalone_mode=False)
assert "torch" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
