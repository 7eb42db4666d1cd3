from pathlib import Path

import dagster as dg
import pytest

from showtell.assets.dagster_asset import ProjectResource
from showtell.assets.errors import ShowtellError
from showtell.assets.graph import open_experiment
from showtell.models.grounding.paper.published import PUBLISHED, TITLES
from showtell.pipelines.ablation import table_row
from showtell.pipelines.automation.nightly import shards_changed
from showtell.pipelines.definitions import build_definitions
from tests.projects import computed, invoke, report, run


def own_files(folder):
    paths = [folder / "showtell.toml", *folder.glob("store/states/grounding_[cpr]*/*/done.json")]
    return {path: path.read_bytes() for path in paths}


def test_a_launchpad_experiment_has_its_own_report_and_lineage_and_changes_nothing_else(scenes):
    run(scenes)
    before, current = own_files(scenes), report(scenes)
    job = build_definitions(ProjectResource.at(scenes)).resolve_job_def("retrain")
    experiment = {"grounding": {"training.learning_rate": 1e-9}}
    result = job.execute_in_process({"resources": {"project": {"config": {"experiment": experiment}}}})
    shown = result.asset_materializations_for_node("grounding_report")[0].metadata
    assert "R1@0.5" not in shown and shown["experiment's mIoU"].value < current["test"]["mIoU"]
    assert own_files(scenes) == before and computed(run(scenes)) == {}
    assert not shards_changed(open_experiment(scenes, {}).store, "grounding")

    at = ("--at", shown["experiment"].value, "--project", scenes, "--json")
    tried = invoke("report", "grounding", *at)
    assert tried["previous"]["test"] == current["test"]
    assert tried["changes"] == ["grounding.training.learning_rate 0.01 → 1e-09"]
    assert invoke("lineage", "grounding_report", *at)["settings"]["grounding.training.learning_rate"] == 1e-9
    assert [row["experiment"] for row in invoke("history", "grounding", "--project", scenes, "--json")] == [
        {},
        {"grounding.training.learning_rate": 1e-9},
    ]

    again = invoke(
        "run", "--experiment", "grounding.training.learning_rate=1e-9", "--project", scenes, "--json"
    )
    assert not any(counts["computed"] for counts in again.values())
    assert "grounding_checkpoint" not in invoke("gc", "--keep", 1, "--project", scenes, "--json")["assets"]
    invoke("gc", "--drop-experiments", "--delete", "--project", scenes)
    assert not list(scenes.glob("store/experiments/*")) and own_files(scenes) == before


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"pseudo_boxes.threshold": 0.5}, "only how the two models are trained"),
        ({"grounding.training.learning_rat": 1}, "Did you mean grounding.training.learning_rate"),
        ({"cobe": {"training": {"epochs": 0}}}, "cobe.training.epochs = 0"),
    ],
)
def test_a_bad_experiment_is_refused(project, given, message):
    with pytest.raises(ShowtellError, match=message):
        open_experiment(project, given)


def test_the_ablation_trains_each_variant_and_writes_the_table(scenes):
    run(scenes)
    before = own_files(scenes)
    table = invoke("ablation", "--experiment", "grounding.training.epochs=1", "--project", scenes, "--json")
    assert [row["variant"] for row in table["rows"]] == list(TITLES.values()) and own_files(scenes) == before
    for row in table["rows"]:
        scored = invoke("report", "grounding", "--at", row["report"], "--project", scenes, "--json")
        assert scored["lineage"]["settings"]["grounding.model"] == row["grounding.model"]
        assert scored["test"]["R1@0.5"] == row["R1@0.5"]
    assert "| VTC+ACB+CAB+MSA | paper |" in Path(table["path"]).read_text()
    with dg.DagsterInstance.from_config(str(scenes / ".dagster")) as instance:
        assert [(run.job_name, run.is_success) for run in instance.get_runs()] == [
            ("grounding_ablation", True)
        ]


def test_under_a_benchmarks_preset_its_figures_stand_beside_ours():
    row = table_row("paper", "tacos", dict.fromkeys(PUBLISHED["tacos"]["paper"], 1.0))
    assert (row["R1@0.5"], row["published R1@0.5"]) == (1.0, 37.99)
