import shutil
from pathlib import Path

import pytest

from showtell.assets.errors import Damaged, ShowtellError
from showtell.assets.graph import stage_named
from showtell.assets.project import Project
from showtell.assets.step import RunOptions
from showtell.assets.store.folder import Folder
from showtell.assets.store.ledger import Ledger
from showtell.assets.update import update
from tests.footage import write_video
from tests.projects import computed, contents, invoke, record, report, rows, run, shards, verdicts


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def truncate(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def flip_a_sample(path):
    data = path.read_bytes()
    path.write_bytes(data.replace(b"the leek", b"the leak", 1))


@pytest.mark.parametrize("harm", [flip, truncate, Path.unlink])
def test_any_one_file_of_the_store_can_be_harmed_and_the_next_run_gives_the_same(project, tmp_path, harm):
    run(project, "frames", "narration")
    write_video(project / "videos/late.mp4", seed=9)
    run(project, "frames", "narration")
    whole, kinds = contents(project), {}
    for path in (path for path in (project / "store").rglob("*") if path.is_file()):
        place = path.relative_to(project / "store")
        kinds[place.parts[:3] if place.parts[0] == "states" else place.parts[:2], place.name] = path
    clean = shutil.copytree(project / "store", tmp_path / "clean")
    assert len(kinds) > 30
    for path in kinds.values():
        harm(path)
        tallies = run(project, "frames", "narration")
        assert contents(project) == whole, path
        assert sum(computed(tallies).values()) == ("results" in path.parts), path
        shutil.rmtree(project / "store")
        shutil.copytree(clean, project / "store")


@pytest.mark.parametrize(
    ("name", "harm"),
    [
        ("val/*.tar", flip_a_sample),
        ("val/*.tar", truncate),
        ("val/*.tar", Path.unlink),
        ("index-*", flip),
        ("index-*", Path.unlink),
    ],
)
def test_damaged_shards_fail_their_check_block_training_and_are_rebuilt(scenes, name, harm):
    whole = contents(scenes)
    harm(next(Path(shards(scenes, "grounding_shards").folder.path).glob(name)))
    assert not verdicts(scenes, "grounding_shards")["shards_match_index"].passed
    assert "damaged" in invoke("status", "--project", scenes, "--json")["assets"]["grounding_shards"]["why"]
    with pytest.raises(ShowtellError, match="fails the check"):
        update(Project.open(scenes), stage_named("grounding_checkpoint"), RunOptions())
    assert computed(run(scenes)) == {"grounding_shards": 8 if name.startswith("val") else 46}
    assert contents(scenes) == whole and all(v.passed for v in verdicts(scenes, "grounding_shards").values())


def test_rot_that_changes_no_time_is_caught_when_it_is_read_or_by_verify(project, monkeypatch):
    monkeypatch.setattr(Folder, "stamp", lambda *_: 1)
    run(project, "narration")
    whole, victim = (
        rows(project, "narration"),
        next(project.glob("store/results/narration/*/*/*/rows.parquet")),
    )
    flip(victim)
    assert computed(run(project, "narration")) == {}
    assert computed(run(project, "narration", verify=True)) == {"narration": 1}
    flip(victim)
    with pytest.raises(Damaged, match="run --select narration"):
        rows(project, "narration")
    assert computed(run(project, "narration")) == {"narration": 1} and rows(project, "narration") == whole


def test_rot_in_a_tar_stops_training_and_the_next_run_rebuilds_it(scenes, monkeypatch):
    monkeypatch.setattr(Folder, "stamp", lambda *_: 1)
    run(scenes)
    flip_a_sample(next(Path(shards(scenes, "grounding_shards").folder.path).glob("train/*.tar")))
    with pytest.raises(Damaged, match=r"\.tar is damaged"):
        run(scenes, settings={"grounding.training.epochs": 1})
    assert computed(run(scenes))["grounding_shards"] == 32


def test_weights_that_come_out_differently_when_rebuilt_make_their_features_stale(demo):
    next(demo.glob("store/results/c3d_weights/*/*/*/model.safetensors")).unlink()
    min((demo / "labelled/videos").iterdir()).unlink()
    key = record(demo, "c3d_weights").location
    assert computed(run(demo, "c3d_features")) == {"c3d_weights": 1, "c3d_features": 9}
    assert record(demo, "c3d_weights").location == key


def test_the_ledger_is_mended_from_its_copy_and_the_loss_of_both_stops_the_run(project, scenes):
    for folder, asset in ((project, "videos"), (scenes, "grounding_shards")):
        run(folder, asset)
        before = Ledger(Project.open(folder).store).splits
        for place in ("ledger", "ledger-copy"):
            shutil.rmtree(folder / "store" / place)
            run(folder, asset, settings={"split.test": 0.6})
        assert Ledger(Project.open(folder).store).splits == before
        for page in folder.glob("store/ledger*/000001/rows.parquet"):
            flip(page)
        with pytest.raises(ShowtellError, match="ledger of splits, is damaged"):
            run(folder, asset)
        for place in ("ledger", "ledger-copy"):
            shutil.rmtree(folder / "store" / place)
        with pytest.raises(ShowtellError, match="has lost pages"):
            run(folder, asset)


def test_a_damaged_record_neither_falsifies_lineage_nor_lets_gc_take_what_it_needed(scenes):
    whole = report(scenes)["lineage"]
    flip(scenes / "store/states/grounding_shards/000001/done.json")
    run(scenes, settings={"grounding.training.epochs": 1})
    assert report(scenes)["changes"] == ["the records of the score before are damaged"]
    assert invoke("lineage", "grounding", "--at", 1, "--project", scenes, "--json").items() >= whole.items()
    assert "grounding_shards" not in invoke("gc", "--project", scenes, "--json")["assets"]


def test_a_newer_format_is_refused_whatever_its_seal(scenes):
    path = scenes / "store/format/done.json"
    path.write_text(path.read_text().replace('"version": 1', '"version": 2'))
    with pytest.raises(ShowtellError, match="has format 2"):
        run(scenes)
