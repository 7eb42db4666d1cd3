"""made_by_0.1.0.tar.xz holds three generated videos, run to their grounding report by that release."""

import json
import tarfile
from pathlib import Path

import pytest

from showtell.assets.grounding.dataset import GroundingData
from showtell.models.devices import Compute
from showtell.models.grounding.grounder import ground_all
from showtell.models.grounding.loading import load_grounder
from tests.footage import write_video
from tests.projects import computed, invoke, record, report, rows, run, shards, splits, verdicts, write_srt


@pytest.fixture
def old(tmp_path):
    with tarfile.open(Path(__file__).with_name("made_by_0.1.0.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "project"


def test_its_tables_report_and_lineage_open(old):
    assert len(rows(old, "frames")) == 9 and rows(old, "narration")[2]["word"] == "leek."
    assert "baseline: fixed position" in invoke("report", "grounding", "--project", old)
    assert invoke("history", "grounding", "--project", old, "--json")[0]["test"] == report(old)["test"]
    found = invoke("lineage", "grounding_report", "--project", old, "--json")
    assert found["videos"] == report(old)["lineage"]["videos"] and found["code"] == ["showtell 0.1.0"]
    assert all(verdict.passed for verdict in verdicts(old, "grounding_shards").values())
    assert invoke("gc", "--project", old, "--json")["bytes"] == 0


def test_its_checkpoint_makes_the_same_guesses(old):
    def locate(model):
        return model.model_copy(update={"name": str(old / "words.txt")})

    weights, stored = (
        old / "store" / record(old, f"grounding_{part}").location for part in ("checkpoint", "report")
    )
    grounder = load_grounder((weights / "model.safetensors").read_bytes(), Compute(), locate)
    data = GroundingData(shards(old, "grounding_shards"), grounder.card["features"])
    [guesses], [expected] = (
        ground_all(grounder, data.queries("test"), data.timeline),
        json.loads((stored / "predictions.json").read_text()),
    )
    assert guesses[:5] == [pytest.approx(guess, abs=2e-3) for guess in expected["guesses"]]


def test_a_run_keeps_its_work_and_splits_and_compares_with_its_checkpoint(old):
    before, scores = splits(old), report(old)["test"]
    assert computed(run(old, "frames", "grounding_shards")) == {}
    write_srt(write_video(old / "videos/d.mp4", seed=3).with_suffix(".srt"), (0, 2, "Cut the leek."))
    done = computed(run(old, "grounding_report", settings={"grounding.training.epochs": 1}))
    assert set(done.values()) == {1} and "c3d_weights" not in done
    assert splits(old).items() >= before.items() and report(old)["changes"][0] == "1 video added"
    assert report(old)["previous"]["test"].items() >= scores.items()


def test_damage_that_changes_a_size_is_noticed(old):
    for pattern in ("results/frames/*/*/*/frames.zip", "shards/*/*/val/*.tar"):
        next((old / "store").glob(pattern)).write_bytes(b"torn")
    assert computed(run(old, "frames", "grounding_shards")) == {"frames": 1, "grounding_shards": 1}
