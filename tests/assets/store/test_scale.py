"""What only a large library or a long history meets, at small limits."""

import json
import shutil

import pytest

from showtell.assets.project import Project
from showtell.assets.shards import writer
from showtell.assets.store import checked
from showtell.assets.store.keys import digest, digest_lists
from showtell.assets.store.ledger import Ledger
from tests.footage import write_video
from tests.projects import add_scenes, computed, contents, invoke, record, run, shards


@pytest.mark.parametrize("lists", [[], [[]], [[{"b": 1.5, "a": "é"}], [], list(range(25_000))]])
def test_lists_hash_the_same_in_pieces_as_whole(lists):
    assert digest_lists(*map(iter, lists)) == digest(*lists)


def test_each_day_looks_at_another_share_until_all_damage_is_mended(project, monkeypatch):
    monkeypatch.setattr(checked, "SHARE", 1)
    run(project, "narration")
    whole = contents(project)
    for path in project.glob("store/results/narration/*/*/*/rows.parquet"):
        path.unlink()
    for day in range(3):
        monkeypatch.setattr(checked, "today", lambda day=day: day)
        assert computed(run(project, "narration")) == {"narration": 1}
    assert contents(project) == whole
    write_video(project / "videos/new.mp4", seed=9)
    assert computed(run(project, "narration")) == {"videos": 1, "narration": 1}


def renumber(line, number):
    """As 0.1.0 would have left its latest state: beside all the others."""
    state = max(line.iterdir()).rename(line / f"{number:06d}")
    marker = json.loads((state / "done.json").read_text()) | {"number": number}
    del marker["seal"]
    (state / "done.json").write_text(json.dumps(marker))


def test_states_and_ledger_pages_past_the_thousandth_go_into_subfolders(project):
    run(project, "videos")
    renumber(project / "store/states/videos", 1500)
    for place in ("ledger", "ledger-copy"):
        (project / "store" / place / "000001").rename(project / "store" / place / "000999")
    assert record(project, "videos").number == 1500
    for seed in (8, 9):
        write_video(project / f"videos/{seed}.mp4", seed=seed)
        assert computed(run(project, "videos")) == {"videos": 1}
    store = Project.open(project).store
    assert store.line("videos").names() == ["001500", "001xxx"]
    assert (store.root / "ledger/001xxx").names() == ["001000", "001001"] and len(Ledger(store).splits) == 10
    assert [row["name"] for row in invoke("history", "videos", "--project", project, "--json")][-1] == "1502"
    invoke("gc", "--delete", "--project", project)
    assert Project.open(project).store.line("videos").numbers() == [1502]


def test_shards_that_grow_often_are_gathered_and_their_tars_grow(scenes, monkeypatch, tmp_path):
    monkeypatch.setattr(writer, "MAX_UPDATES", 2)
    monkeypatch.setattr(writer, "TARS_OF_ONE_SIZE", 2)
    run(scenes, "grounding_shards", settings={"shards.max_megabytes": 0.001})
    for number in range(4):
        add_scenes(scenes, "train", f"more{number}")
        assert computed(run(scenes, "grounding_shards")) == {"grounding_shards": 1}
        assert (
            sum(name.startswith("index-") for name in shards(scenes, "grounding_shards").folder.names()) <= 2
        )
    assert 4 < len((shards(scenes, "grounding_shards").folder / "train").names()) < 15  # for 36 samples
    fresh = shutil.copytree(scenes, tmp_path / "fresh", ignore=shutil.ignore_patterns("shards", "states"))
    run(fresh, "grounding_shards")
    assert contents(fresh) == contents(scenes)
