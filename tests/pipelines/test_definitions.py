from pathlib import Path

import dagster as dg

from showtell.assets.graph import STAGES
from showtell.pipelines import definitions
from tests.projects import make_project, record, rows


def test_the_graph_is_whole_and_described():
    loaded = definitions.defs()
    dg.Definitions.validate_loadable(loaded)
    specs = {spec.key.path[0]: spec for spec in loaded.resolve_all_asset_specs()}
    assert len(specs) == len(STAGES) and all(
        spec.description and spec.group_name != "default" for spec in specs.values()
    )
    assert [dep.asset_key.path[0] for dep in specs["cobe_checkpoint"].deps] == ["cobe_shards"]
    names = [stage.name for stage in STAGES]
    assert all(names.index(need) < names.index(stage.name) for stage in STAGES for need in stage.needs)
    assert "showtell.pipelines.definitions" in (Path(__file__).parents[2] / "workspace.yaml").read_text()


def test_the_command_leaves_its_run_and_metadata_in_the_projects_history(demo):
    with dg.DagsterInstance.from_config(str(demo / ".dagster")) as instance:
        assert [run.is_success for run in instance.get_runs()] == [True]
        events = instance.get_latest_materialization_events([dg.AssetKey(stage.name) for stage in STAGES])
    latest = {key.path[0]: event.asset_materialization for key, event in events.items()}
    assert latest["pseudo_boxes"].tags["dagster/data_version"] == record(demo, "pseudo_boxes").version
    assert latest["pseudo_boxes"].metadata["contact sheet"].value.startswith("![picture](data:image/jpeg")
    assert isinstance(latest["grounding_report"].metadata["R1@0.5"], dg.FloatMetadataValue)
    assert latest["videos"].metadata["set aside"].records[0].data["video"] == "broken.mp4"


def test_with_no_project_the_first_asset_makes_the_demo_and_one_that_is_off_says_why(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(definitions, "create_demo", make_project)
    job = definitions.defs().resolve_job_def("update_everything")
    assert not (tmp_path / "demo").exists()
    result = job.execute_in_process(asset_selection=[dg.AssetKey("videos"), dg.AssetKey("c3d_weights")])
    assert "c3d.weights" in result.asset_materializations_for_node("c3d_weights")[0].metadata["off"].value
    assert record(tmp_path / "demo", "videos").metadata["videos"] == 3


def test_another_project_loads_ours_beside_its_own_and_builds_on_an_asset(project):
    @dg.asset(deps=["videos"])
    def video_count():
        return len(rows(project, "videos"))

    theirs = dg.Definitions(
        assets=[video_count],
        jobs=[dg.define_asset_job("count", "+video_count")],
        executor=dg.multiprocess_executor,
    )
    merged = dg.Definitions.merge(theirs, definitions.project_definitions(project))
    dg.Definitions.validate_loadable(merged)
    ingest = merged.resolve_job_def("ingest")
    assert ingest.executor_def.name == "in_process"
    for name in ("retrain", "grounding_ablation", "cobe_experiments"):
        assert merged.resolve_job_def(name).executor_def.name == "in_process"
    assert (
        dg.AssetKey("video_count")
        not in merged.resolve_job_def("update_everything").asset_layer.selected_asset_keys
    )
    assert merged.resolve_job_def("count").execute_in_process().output_for_node("video_count") == 3
