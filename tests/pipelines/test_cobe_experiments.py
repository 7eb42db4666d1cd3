from pathlib import Path

import dagster as dg
import numpy as np
import pytest

from showtell.assets.cobe.dataset import CobeData
from showtell.assets.cobe.lessons import narrated_lesson, shot_lesson
from showtell.assets.cobe.reembedded import ReembeddedData
from showtell.assets.cobe.stage import cobe_checkpoint
from showtell.assets.dagster_asset import ProjectResource
from showtell.assets.errors import ShowtellError
from showtell.assets.graph import open_experiment
from showtell.assets.settings.cobe import Cobe
from showtell.assets.step import RunOptions, Step
from showtell.models.cobe.metrics import count_tuples
from showtell.models.devices import Compute
from showtell.models.options import Pretrained
from showtell.models.text_encoders import load_word_encoder
from showtell.pipelines.cobe_experiments.job import overrides_of, read_choice, trial_name
from showtell.pipelines.cobe_experiments.plan import Choice, arms_of
from showtell.pipelines.cobe_experiments.tables import over_seeds
from showtell.pipelines.definitions import build_definitions
from tests.projects import invoke, shards

BRIEF = ["cobe.shot_steps=2", "cobe.training.max_steps=2", "cobe.network.test_proposals=2"]


def own_files(folder):
    paths = [folder / "showtell.toml", *folder.glob("store/states/cobe_[cpr]*/*/done.json")]
    return {path: path.read_bytes() for path in paths}


def save_video_classifier(folder):
    from transformers import VideoMAEConfig, VideoMAEForVideoClassification, VideoMAEImageProcessor

    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    labels = {0: "sliced food", 1: "juggling"}
    config = VideoMAEConfig(image_size=32, num_frames=4, id2label=labels, **sizes)
    VideoMAEForVideoClassification(config).save_pretrained(folder)
    VideoMAEImageProcessor(size={"shortest_edge": 32}, crop_size=32).save_pretrained(folder)
    return folder


def test_each_row_is_a_recorded_experiment_and_trainings_are_shared(demo, tmp_path):
    invoke("run", "--select", "cobe_shards", "--project", demo)
    before, classifier = own_files(demo), save_video_classifier(tmp_path / "clips")
    options = [part for setting in BRIEF for part in ("--experiment", setting)]
    options += ["--classifier", classifier, "--project", demo, "--json"]
    written = invoke("cobe-experiments", "baselines", "held_out", "classifiers", "nouns", *options)
    _, held_out, crossed, nouns, curve = written["tables"].values()
    assert own_files(demo) == before and [row["step"] for row in curve] == [1, 2]
    page = Path(written["path"])
    assert "| COBE, 5-shot |" in page.read_text() and page.with_name("steps.png").exists()

    def report(row):
        return invoke("report", "cobe", "--at", row["reports"], "--project", demo, "--json")

    for first, second in [held_out[:2], crossed[1:], nouns[::2]]:
        assert report(second)["training"]["started from"] == report(first)["lineage"]["checkpoint"]["key"]
    assert report(held_out[2])["lineage"]["settings"]["cobe.held_out"] == written["held_out"]
    assert f"{report(held_out[0])['test']['held-out mAP']:.1f}" == held_out[0]["held-out mAP"]
    assert {row["context"] for row in report(crossed[2])["tuples"] if row["has label"]} == {"sliced"}
    assert "started from" not in report(nouns[3])["training"]


def test_held_out_tuples_reach_neither_training_nor_val_but_as_shots(finished_demo):
    data = CobeData(shards(finished_demo[0], "cobe_shards"))
    [(pair, _)] = count_tuples(data.frames("train")).most_common(1)
    given = {"cobe.held_out": [pair], "cobe.shots": 2}
    settings = open_experiment(finished_demo[0], given).settings.cobe
    unseen, few = narrated_lesson(data, settings), shot_lesson(data, settings)
    assert pair not in count_tuples([*unseen.train, *unseen.val]) and pair not in unseen.tuples
    assert len({frame.key for frame in few.train} - {frame.key for frame in unseen.train}) == 2


def test_embedding_at_training_time_gives_the_vectors_that_the_shards_would_hold(demo):
    stored = CobeData(shards(demo, "cobe_shards"))
    data = ReembeddedData(Step(open_experiment(demo, {}), cobe_checkpoint, RunOptions()), stored.shards)
    frames, source = data.frames("train"), Pretrained(**stored.shards.about["language_model"])
    data.embed(frames, load_word_encoder(source, Compute()))
    for frame in stored.frames("train"):
        assert np.allclose(data.words(frame), stored.words(frame), atol=0.01)


def test_arms_that_train_alike_are_one_run(project):
    opened = open_experiment(project, {})
    arms = [arm for some in arms_of(Choice(), opened.settings.cobe, [("a", "b")]).values() for arm in some]
    runs = {trial_name(overrides): overrides for overrides in (overrides_of(opened, arm, 0) for arm in arms)}
    assert (len(arms), len(runs)) == (25, 20)
    assert all(open_experiment(project, overrides).experiment.overrides for overrides in runs.values())


def test_a_language_model_is_set_beside_the_papers_by_its_own_name_and_not_its_publishers():
    arms = arms_of(Choice(), Cobe(), [])["language_models"]
    assert [arm.paper for arm in arms] == ["", "BERT 16.2", "", "T5 14.1"]


def test_the_launchpad_needs_no_choice_and_a_bad_one_is_named(project):
    job = build_definitions(ProjectResource.at(project)).resolve_job_def("cobe_experiments")
    assert dg.validate_run_config(job, {})
    result = job.execute_in_process({"inputs": {"choice": {"value": {"seeds": [-1]}}}}, raise_on_error=False)
    [failure] = result.get_step_failure_events()
    assert "Bad choice of seeds" in failure.step_failure_data.user_failure_data.description
    with pytest.raises(ShowtellError, match="no experiment shots"):
        read_choice({"experiments": ["shots"]})


def test_a_cell_has_the_mean_and_each_seed():
    assert [over_seeds(s) for s in ([1, 2.0], [3], [None])] == ["1.5 (1.0, 2.0)", "3.0", ""]
