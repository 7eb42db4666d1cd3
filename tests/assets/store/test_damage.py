import shutil
from pathlib import Path

import pytest

from showtell.assets.errors import Damaged, ShowtellError
from showtell.assets.graph import stage_named
from showtell.assets.project import Project
from showtell.assets.step import RunOptions
from showtell.assets.store.folder import Folder
from showtell.assets.update import update
from tests.footage import write_video
from tests.projects import computed, contents, invoke, record, rows, run, shards, splits, verdicts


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
    monkeypatch.setattr(Folder, "stamp", lambda folder, names: 1)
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
    monkeypatch.setattr(Folder, "stamp", lambda folder, names: 1)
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


def test_splits_survive_the_loss_of_the_ledger_even_those_of_videos_that_left(project, tmp_path):
    run(project, "videos")
    before = splits(project)
    held_out = next(video for video, split in before.items() if split == "test")
    (project / "videos" / held_out).rename(tmp_path / held_out)
    write_video(project / "videos/new.mp4", seed=7)
    run(project, "videos")
    for name in ("rows.parquet", "copy.parquet"):
        flip(project / "store/ledger/000001" / name)
    with pytest.raises(ShowtellError, match="ledger of splits, is damaged"):
        run(project, "videos")
    shutil.rmtree(project / "store/ledger")
    (tmp_path / held_out).rename(project / "videos" / held_out)
    run(project, "videos")
    assert splits(project).items() >= before.items()
