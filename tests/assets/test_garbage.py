import pytest

from showtell.assets.errors import ShowtellError
from showtell.assets.frames import sample
from showtell.assets.presence import present
from showtell.assets.project import Project
from showtell.assets.shards.reader import Shards
from showtell.assets.store.promoted import promoted
from tests.projects import computed, contents, invoke, record, report, run, write_srt


def gc(folder, *options):
    return invoke("gc", *options, "--project", folder, "--json")


def files(folder):
    return {path: path.stat().st_size for path in (folder / "store").rglob("*") if path.is_file()}


def assert_whole(store, state):
    """Reads all that a state was made from."""
    for name, given in state.record.inputs.items():
        assert_whole(store, store.follow(name, given))
    if state.record.asset.endswith("_shards"):
        shards = Shards.of(store, state)
        assert all(map(shards.raw, shards.rows()))
    else:
        assert all(store.result_of(state, item) for item in state.manifest)


def test_it_says_what_it_would_free_and_then_frees_just_that(project):
    run(project, "frames")
    run(project, "frames", settings={"frames.jpeg_quality": 50})
    (project / "store/results/notes.txt").write_text("mine")
    before, whole = files(project), contents(project)
    said = gc(project)
    assert files(project) == before and list(said["assets"]) == ["frames"]
    assert "With --delete this would free" in invoke("gc", "--project", project)
    assert gc(project, "--delete") == said | {"deleted": True}
    assert sum(before.values()) - sum(files(project).values()) == said["bytes"] > 0
    assert len(list(project.glob("store/results/frames/*/*/*"))) == 3 and gc(project)["bytes"] == 0
    assert computed(run(project, "frames")) == {} and contents(project) == whole
    assert (project / "store/results/notes.txt").exists()


def test_all_that_an_old_report_was_made_from_is_kept_until_that_report_is_dropped(demo):
    first = record(demo, "cobe_report").number
    for path in demo.glob("videos/recipe_005.*"):
        path.unlink()
    write_srt(demo / "videos/recipe_006.en.vtt", (0, 2, "One whole lemon."))
    run(demo, "cobe_shards", settings={"pseudo_boxes.threshold": 0.4})
    run(demo, settings={"pseudo_boxes.threshold": 0.45})
    assert gc(demo, "--delete")["assets"].keys() >= {"pseudo_boxes", "cobe_shards"}
    store = Project.open(demo).store
    assert_whole(store, store.state("cobe_report", first))

    assert f"cobe_report {first}" in gc(demo, "--keep", 1, "--delete")["reports"]
    store = Project.open(demo).store
    assert not store.state("cobe_report", first) and computed(run(demo, verify=True)) == {}
    assert store.result("cobe_checkpoint", report(demo, "cobe")["previous"]["checkpoint"]).intact()
    assert "threshold 0.5 → 0.45" in invoke("lineage", "cobe_report", "--diff", "--project", demo)


def test_the_promoted_checkpoint_outlives_its_report(scenes):
    for rate in (1e-9, 2e-9, 3e-9):
        run(scenes, settings={"grounding.training.learning_rate": rate})
    gc(scenes, "--keep", 1, "--delete")
    store = Project.open(scenes).store
    assert_whole(store, promoted(store, "grounding"))
    assert len(list(scenes.glob("store/results/grounding_checkpoint/*/*/*"))) == 3  # and the last two


def test_what_an_interrupted_run_finished_is_kept(project, monkeypatch):
    run(project, "frames")
    with monkeypatch.context() as patch, pytest.raises(OSError, match="disk full"):
        patch.setattr(sample, "contact_sheet", lambda tiles: (_ for _ in ()).throw(OSError("disk full")))
        run(project, "frames", settings={"frames.jpeg_quality": 50})
    gc(project, "--delete")
    assert computed(run(project, "frames")) == {}


def test_nothing_is_deleted_beside_a_run(project):
    run(project, "frames")
    for held in (present(project, "run", "ingest"), Project.open(project).lock("frames")):
        with held, pytest.raises(ShowtellError, match="A run is under way"):
            gc(project, "--delete")
