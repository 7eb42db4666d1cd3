import pytest

from showtell.assets.errors import BadFile, ShowtellError
from showtell.assets.store.checked import Checked
from showtell.assets.store.incremental import Refresher, mapper
from showtell.assets.store.keys import digest
from showtell.assets.store.store import Store


@pytest.fixture(params=["disk", "memory"])
def store(request, tmp_path):
    return Store(str(tmp_path) if request.param == "disk" else f"memory://{tmp_path.name}")


def refresh(store, keys, errors=None, retry_failed=False):
    """Gives the items worked on, and the manifest."""
    worked = []

    def work(item, folder):
        worked.append(item)
        folder.write("data", item.encode())
        if errors and item in errors:
            raise errors[item]
        return {"length": len(item)}

    refresher = Refresher(
        store, "stage", {}, Checked(store.root, "stage"), retry_failed, dict, lambda entries, total: entries
    )
    return worked, refresher.refresh({item: digest(key) for item, key in keys.items()}, work)


def test_only_unknown_keys_are_computed_and_old_results_stay(store):
    assert refresh(store, {"a": 1, "bb": 2})[0] == ["a", "bb"]
    worked, manifest = refresh(store, {"a": 3, "bb": 2})
    assert worked == ["a"] and manifest["bb"].facts["length"] == 2
    assert refresh(store, {"a": 1, "bb": 2})[0] == []


def test_a_bad_file_is_set_aside_until_retried(store):
    _, manifest = refresh(store, {"a": 1, "b": 2}, {"a": BadFile("torn")})
    assert (manifest["a"].reason, manifest["b"].reason) == ("torn", None)
    assert not store.result("stage", digest(1)).has("data")
    assert refresh(store, {"a": 1, "b": 2})[0] == []
    worked, manifest = refresh(store, {"a": 1, "b": 2}, retry_failed=True)
    assert worked == ["a"] and manifest["a"].reason is None


def test_a_fault_of_the_machine_marks_nothing_and_keeps_what_was_finished(store):
    with pytest.raises(OSError, match="disk full"):
        refresh(store, {"a": 1, "b": 2, "c": 3}, {"b": OSError("disk full")})
    assert refresh(store, {"a": 1, "b": 2, "c": 3})[0] == ["b", "c"]


def test_a_result_with_a_torn_marker_does_not_count(store):
    refresh(store, {"a": 1})
    folder = store.result("stage", digest(1))
    folder.write("done.json", folder.read("done.json")[:20])
    folder.write("leftover", b"")
    assert refresh(store, {"a": 1})[0] == ["a"]
    assert folder.names() == ["data", "done.json"]


@pytest.mark.parametrize("threads", [1, 2])
def test_the_mapper_takes_several_columns_and_keeps_their_order(threads, monkeypatch):
    monkeypatch.setattr("showtell.assets.store.incremental.QUEUED", 2)
    with mapper(threads) as each:
        assert list(each(pow, [2, 3, 4], [3, 2, 1])) == [8, 9, 4]


def test_a_newer_store_is_refused(tmp_path):
    (Store(str(tmp_path)).root / "format").finish({"version": 99})
    with pytest.raises(ShowtellError, match="format 99"):
        Store(str(tmp_path))
