from collections import Counter

import pytest

from showtell.assets.errors import ShowtellError
from showtell.assets.settings.schema import Split
from showtell.assets.store.ledger import Ledger
from showtell.assets.store.store import Store
from showtell.assets.videos.splits import assign_splits


@pytest.fixture
def assign(tmp_path):
    return lambda paths, claims=None, **settings: assign_splits(
        Ledger(Store(str(tmp_path))), paths, claims or {}, Split(**settings)
    )


def library(count):
    return {f"id{n}": [f"{n}.mp4"] for n in range(count)}


def test_three_videos_fill_all_three_splits(assign):
    assert sorted(assign(library(3)).values()) == ["test", "train", "val"]


def test_arrivals_move_nothing_and_keep_the_shares(assign):
    earlier = {}
    for count in (1, 2, 7, 8, 50, 200):
        now = assign(library(count))
        assert now.items() >= earlier.items()
        earlier = now
    assert Counter(now.values()) == {"train": 150, "test": 30, "val": 20}


def test_a_split_follows_a_rename_a_return_and_a_replacement(assign):
    first = assign(library(3))
    assert assign({"id0": ["moved.mp4"], "id1": ["1.mp4"]})["id0"] == first["id0"]
    assert assign(library(3)) == first
    replaced = assign({f"new{n}": [f"{n}.mp4"] for n in range(3)})
    assert list(replaced.values()) == [first[f"id{n}"] for n in range(3)]


def test_annotations_choose_the_split_but_cannot_change_it(assign):
    claims = {f"id{n}": "test" for n in range(20)}
    assert Counter(assign(library(100), claims, test=0).values()) == {"test": 20, "train": 72, "val": 8}
    with pytest.raises(ShowtellError, match=r"0\.mp4 in train, but this project has it in test"):
        assign(library(100), {"id0": "train"})


def test_folders_stay_together_and_a_copy_ties_two_of_them(assign):
    paths = {f"id{f}{n}": [f"cook{f}/{n}.mp4"] for f in range(6) for n in range(3)}
    paths["id00"].append("cook1/copy.mp4")
    found = assign(paths, group_by="folder")
    assert all(len({found[f"id{f}{n}"] for n in range(3)}) == 1 for f in range(6))
    assert found["id01"] == found["id11"] and set(found.values()) == {"train", "val", "test"}
    assert assign({"late": ["cook4/9.mp4"]}, group_by="folder")["late"] == found["id40"]


def test_a_folder_that_is_already_divided_cannot_be_grouped(assign):
    assign(library(3))
    with pytest.raises(ShowtellError, match="has videos in test and train and val"):
        assign(library(3), group_by="folder")
