import json
import os
import shutil

import h5py
import numpy as np
import pytest

from showtell.assets.errors import ShowtellError
from showtell.assets.grounding import feature_files
from showtell.assets.project import Project
from showtell.assets.settings.file import save_settings
from showtell.assets.store.keys import digest
from showtell.assets.store.ledger import SPLITS, Ledger
from tests.projects import record, rows, run, shards

NAMES = {"train": ["a.1", "b.1", "c.1"], "val": ["d.1"], "test": ["e.1"]}


def vectors(name, width=6):
    return np.random.default_rng(int(digest(name), 16)).normal(size=(4, width)).astype(np.float32)


def annotate(folder, **files):
    for file, names in files.items():
        entry = {"duration": 8, "timestamps": [[1, 3]], "sentences": [f"from {file}"]}
        (folder / f"labels/{file}.json").write_text(json.dumps(dict.fromkeys(names, entry)))


def add_features(folder, *names, width=6):
    for name in names:
        np.save(folder / f"features/{name}.npy", vectors(name, width))


def relabel(folder, **files):
    for path in (folder / "labels").iterdir():
        path.unlink()
    annotate(folder, **files)


def update(folder, features=None, **options):
    settings = {"grounding.feature_files": features} if features else {}
    tally = run(folder, "grounding_shards", settings=settings, **options)["grounding_shards"]
    return tally.computed, tally.reused, tally.failed


def split_of(folder):
    return {
        video: split
        for split in SPLITS
        for video in shards(folder, "grounding_shards").distinct("video", split)
    }


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "features").mkdir()
    (tmp_path / "labels").mkdir()
    annotate(tmp_path, **NAMES)
    add_features(tmp_path, *(name for names in NAMES.values() for name in names))
    save_settings(tmp_path, {"grounding.feature_files": "features", "grounding.annotations": "labels"})
    return tmp_path


def test_a_sample_and_its_place_in_the_ledger(folder):
    assert update(folder) == (5, 0, 0)
    made = shards(folder, "grounding_shards")
    [row] = made.live("test")
    sample = made.sample(row)
    assert sample["feature_files.times.npy"].tolist() == [1, 3, 5, 7]
    assert np.array_equal(sample["feature_files.npy"], vectors("e.1").astype(np.float16))
    assert sample["json"]["queries"] == [{"sentence": "from test", "spans": [[1, 3]]}]
    assert made.about["features"] == {"feature_files": {"width": 6}}
    assert Ledger(Project.open(folder).store).splits[f"id:{row['video_id']}"] == "test"


def test_tables_of_videos_say_why_there_are_none(folder):
    update(folder)
    for name in ("videos", "frames"):
        with pytest.raises(ShowtellError, match="There are no videos"):
            rows(folder, name)


def test_every_format_and_spelling_of_a_name_gives_the_same_keys(folder):
    update(folder)
    arrays = {path.stem: np.load(path) for path in (folder / "features").iterdir()}
    (folder / "each").mkdir()
    with h5py.File(folder / "tacos.hdf5", "w") as tacos, h5py.File(folder / "net.h5", "w") as net:
        for name, array in arrays.items():
            tacos[f"{name}.avi"] = array
            net[f"v_{name}/c3d_features"] = array.astype(float)
            np.savez(folder / f"each/{name}.npz", features=np.asfortranarray(array), fps=2)
    np.savez_compressed(folder / "all.npz", **arrays)
    for location in ("tacos.hdf5", "net.h5", "each", "all.npz"):
        assert update(folder, location) == (0, 5, 0)


def test_only_what_changed_is_read_or_computed(folder, monkeypatch):
    update(folder)
    about, read, reads = shards(folder, "grounding_shards").about, feature_files.Source.read, []
    monkeypatch.setattr(feature_files.Source, "read", lambda source: reads.append(1) or read(source))
    os.utime(folder / "features/a.1.npy", (0, 0))
    assert (update(folder), len(reads)) == ((0, 5, 0), 1)
    (folder / "features").rename(folder / "moved")
    assert (update(folder, "moved"), len(reads)) == ((0, 5, 0), 1)
    np.save(folder / "moved/f.npy", vectors("f"))
    annotate(folder, test=["e.1", "f"])
    assert update(folder) == (1, 5, 0)
    assert shards(folder, "grounding_shards").about == about


def test_a_limit_adds_only_the_first_videos_and_removes_none(folder):
    assert update(folder, limit=2) == (2, 0, 0)
    assert update(folder) == (3, 2, 0)
    assert update(folder, limit=1) == (0, 5, 0)


def test_bad_videos_are_set_aside_by_name_until_they_are_mended(folder):
    bad = {
        "past float16": np.full((2, 6), -1e5),
        "NaN": np.array([[1, np.nan] * 3]),
        "all zero": np.full((2, 6), 1e-12),
        "not empty": np.ones((0, 6)),
        "shape (6,)": np.ones(6),
        "7 wide": np.ones((2, 7)),
        "not real numbers": np.array([["a"]]),
        "Object arrays cannot be loaded": np.array([[{}]]),
    }
    for name, array in bad.items():
        np.save(folder / f"features/{name}.npy", array)
    (folder / "features/cannot be read.npy").write_bytes((folder / "features/a.1.npy").read_bytes()[:-9])
    (folder / "features/not a zip.npz").touch()
    np.savez(folder / "features/expected one array.npz", rgb=np.ones((2, 6)), flow=np.ones((2, 6)))
    names = [*bad, "cannot be read", "not a zip", "expected one array", "no features"]
    annotate(folder, train=NAMES["train"] + names)
    assert update(folder) == (5, 0, len(names))
    assert update(folder) == update(folder, retry_failed=True) == (0, 5, len(names))
    failures = rows(folder, "failures")
    assert [row["video"] for row in failures if row["video"] in row["reason"]] == sorted(names)
    add_features(folder, "NaN", "no features")
    assert update(folder) == (2, 5, len(names) - 2)


def test_nothing_usable_is_an_error_that_leaves_the_shards(folder):
    update(folder)
    shutil.rmtree(folder / "features")
    with pytest.raises(ShowtellError, match="does not exist"):
        update(folder)
    (folder / "features").mkdir()
    with pytest.raises(ShowtellError, match=r"holds no \.npy"):
        update(folder)
    add_features(folder, "other")
    with pytest.raises(ShowtellError, match=r"names like a\.1, .* names like other"):
        update(folder)
    with pytest.raises(ShowtellError, match="takes an HDF5 file"):
        update(folder, "features/other.npy")
    assert len(split_of(folder)) == 5


def test_a_video_keeps_its_split_and_so_does_a_copy(folder):
    update(folder)
    shutil.copy(folder / "features/a.1.npy", folder / "features/copy.npy")
    annotate(folder, test=["e.1", "copy"])
    with pytest.raises(ShowtellError, match=r"or a copy of it, in (train and in test|test and in train)"):
        update(folder)
    annotate(folder, test=["e.1"], train=[*NAMES["train"], "copy"])
    assert update(folder) == (1, 4, 0)
    assert record(folder, "grounding_shards").metadata["copies merged"] == 1
    (folder / "features/e.1.npy").unlink()
    add_features(folder, "v_e.1")  # other numbers, under another spelling of the name
    relabel(folder, train=["e.1"])
    with pytest.raises(ShowtellError, match="never changes its split"):
        update(folder)


def test_a_table_needs_durations_and_gets_splits_assigned(folder):
    relabel(folder)
    table = "video,start,end,sentence\n" + "".join(f"{name}.1.mp4,1,30,cut\n" for name in "abcd")
    (folder / "labels/steps.csv").write_text(table)
    with pytest.raises(ShowtellError, match=r"durations\.csv"):
        update(folder)
    (folder / "labels/durations.csv").write_text("video,duration\na.1,20\nb.1,0:20\nc.1,20\n")
    assert update(folder) == (3, 0, 1)
    assert sorted(split_of(folder).values()) == sorted(SPLITS)
    made = shards(folder, "grounding_shards")
    assert made.header(made.live("val")[0])["queries"][0]["spans"] == [[1, 20]]
    assert not record(folder, "grounding_shards").notes


@pytest.mark.parametrize("others", [{}, {"val_1": ["d.1", "e.1"]}])
def test_activitynets_val_is_held_out_of_train(folder, others):
    relabel(folder, train=NAMES["train"], val_2=["e.1"], **others)
    update(folder)
    before, made = split_of(folder), shards(folder, "grounding_shards")
    assert sorted(before[name] for name in NAMES["train"]) == ["train", "train", "val"]
    assert [query["sentence"] for query in made.header(*made.live("test"))["queries"]] == ["from val_2"]
    assert "1 of their 3 training videos are held out" in record(folder, "grounding_shards").notes[-1]
    add_features(folder, *"fghijk")
    annotate(folder, train=[*NAMES["train"], *"fghijk"])
    assert update(folder) == (6, 4, 0)
    assert before.items() < split_of(folder).items()
