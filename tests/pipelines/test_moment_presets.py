"""The benchmark presets from end to end, on a few real annotations and stand-ins for all else."""

import json

import h5py
import numpy as np
import pytest

from showtell.assets.annotations.pairing import pair_files
from showtell.assets.project import Project
from showtell.models.grounding.metrics import score_moments
from tests.projects import run

TINY = {
    "grounding.feature_files": "c3d.hdf5",
    "grounding.annotations": "labels",
    "grounding.min_queries": 1,
    "grounding.network.width": 32,
    "grounding.network.queue_size": 64,
    "grounding.training.max_steps": 2,
    "grounding.training.validations": 1,
}


@pytest.mark.parametrize(
    ("preset", "dataset", "width"), [("tacos", "{}", 4096), ("activitynet", "{}/c3d_features", 500)]
)
def test_a_preset_runs_and_its_predictions_score_as_reported(test_data, tmp_path, preset, dataset, width):
    random = np.random.default_rng(0)
    (tmp_path / "labels").mkdir()
    with h5py.File(tmp_path / "c3d.hdf5", "w") as features:
        for path in (test_data / "annotations" / preset).glob("*.json"):
            videos = dict(list(json.loads(path.read_text()).items())[:3])
            for name, video in videos.items():
                video |= {key: video[key][:2] for key in ("timestamps", "sentences")}
                features[dataset.format(name)] = random.random((5, width))
            (tmp_path / "labels" / path.name).write_text(json.dumps(videos))
    (tmp_path / "glove.6B.300d.txt").write_text("the" + " 0.1" * 300)

    run(tmp_path, "grounding_report", settings={"preset": preset} | TINY)
    store = Project.open(tmp_path).store
    report = store.result_of(store.require("grounding_report"))
    predictions = tmp_path / report.path / "predictions.json"
    pairs = pair_files(tmp_path / "labels", predictions, None, allow_missing=False)
    assert len(pairs.truths) == 6
    reported = report.read_json("report.json")["test"]
    assert score_moments(pairs.guesses, pairs.truths) == pytest.approx(reported, abs=0.011)
