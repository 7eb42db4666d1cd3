import os
import shutil
import time

import pytest

from showtell.assets.errors import ShowtellError
from showtell.assets.garbage import collect
from showtell.assets.project import Project
from showtell.assets.settings.file import save_settings
from showtell.assets.store import lease
from showtell.assets.videos import catalogue
from tests.projects import computed, run


@pytest.fixture
def pair(project, tmp_path):
    """Two projects with one store, as on two machines."""
    save_settings(project, {"store.url": str(tmp_path / "store"), "videos.folder": str(project / "videos")})
    run(project, "videos")
    return project, shutil.copytree(project, tmp_path / "other")


def age(folder):
    for path in folder.glob("store/writers/*"):
        os.utime(path, (time.time() - lease.EXPIRE_S - 2,) * 2)


def test_another_project_is_refused_while_one_writes_but_its_own_runs_are_not(pair, tmp_path):
    first, second = pair
    with Project.open(first).lease:
        for write in (lambda: run(second, "narration"), lambda: collect(Project.open(second), None, True)):
            with pytest.raises(ShowtellError, match=r"Another project, on .*, is writing"):
                write()
        assert computed(run(first, "narration")) == {"narration": 3}
    assert computed(run(second, "narration")) == {} and not list(tmp_path.glob("store/writers/*"))


def test_a_writer_that_is_alive_keeps_its_turn(pair, tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "RENEW_S", 0.01)
    with Project.open(pair[0]).lease:
        [path] = tmp_path.glob("store/writers/*")
        age(tmp_path)
        deadline = time.monotonic() + 60
        while time.time() - path.stat().st_mtime > 60 and time.monotonic() < deadline:
            time.sleep(0.01)
        assert Project.open(pair[1]).lease.rival()


def test_a_silent_writer_loses_its_turn_and_adds_nothing_when_it_wakes(pair, tmp_path, monkeypatch):
    first, second = pair
    read_contents = catalogue.read_contents

    def sleep_while_the_other_runs(step):
        monkeypatch.undo()
        age(tmp_path)
        run(second, "videos", settings={"split.test": 0.3})
        return read_contents(step)

    monkeypatch.setattr(catalogue, "read_contents", sleep_while_the_other_runs)
    with pytest.raises(ShowtellError, match="another took over the store"):
        run(first, "videos", settings={"split.test": 0.2})
    assert Project.open(first).require("videos").record.settings["split.test"] == 0.3
