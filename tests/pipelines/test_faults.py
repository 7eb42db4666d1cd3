"""Kills, full disks and a second run, as users meet them."""

import errno
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from fsspec.implementations.local import LocalFileOpener

from showtell.assets.errors import ShowtellError
from showtell.assets.settings.file import save_settings
from showtell.assets.store.folder import MARKER
from showtell.assets.videos import process
from tests.assets.test_fitting import stored
from tests.models.test_c3d import save_mmaction2
from tests.projects import computed, make_project, rows, run, shards, showtell, showtell_json

INGEST = ("--select", "frames", "--select", "narration")
TINY_C3D = {"c3d.weights": "train", "c3d.clips": "clips.csv", "c3d.width": 1, "c3d.side": 32}
TINY_C3D |= {"c3d.training.max_steps": 6, "device": "cpu"}


@pytest.fixture(scope="module")
def unrun(tmp_path_factory):
    project = make_project(tmp_path_factory.mktemp("faults") / "project")
    (project / "videos/broken.mp4").write_bytes(b"not a video" * 100)
    (project / "clips.csv").write_text(
        "video,start,end,sentence\n" + "".join(f"{v},0,3,stir\n" for v in "abc")
    )
    save_settings(project, TINY_C3D)
    return project


@pytest.fixture(scope="module")
def unbroken(unrun):
    project = shutil.copytree(unrun, unrun.with_name("unbroken"))
    run(project, "frames", "narration", "c3d_weights")
    return project


@pytest.fixture
def project(unrun, tmp_path):
    return shutil.copytree(unrun, tmp_path / "my [1] project")


def tables(project):
    return {name: rows(project, name) for name in ("videos", "narration", "frames", "failures")}


def finished_results(project):
    """When each whole marker was written."""
    found = {}
    for marker in (project / "store/results").rglob(MARKER):
        with suppress(ValueError):
            json.loads(marker.read_bytes())
            found[marker] = marker.stat().st_mtime_ns
    return found


def as_it_lies(folder):
    def describe(path):
        return path.is_file() and path.read_bytes(), path.stat().st_mtime_ns, path.stat().st_ctime_ns

    return {path: describe(path) for path in (folder, *folder.rglob("*"))}


def test_runs_that_are_killed_add_up_to_an_unbroken_one_and_leave_the_videos_alone(project, unbroken):
    for path in as_it_lies(project / "videos"):
        path.chmod(0o555)
    videos, finished = as_it_lies(project / "videos"), {}
    arguments = ["run", "--project", project, *INGEST]
    moments = [
        (f"ledger/.*{MARKER}", 1, ()),
        (f"results/frames/.*{MARKER}", 3, ()),
        (f"saves/.*{MARKER}", 4, ("--select", "c3d_weights")),
    ]
    for pattern, nth, more in moments:
        doomed = [sys.executable, Path(__file__).parents[1] / "doomed_command.py", pattern, str(nth)]
        done = subprocess.run([*doomed, *arguments, *more], capture_output=True, text=True)
        assert done.returncode == -signal.SIGKILL, done.stderr
        finished = finished_results(project) | finished

    said = showtell(*arguments, "--select", "c3d_weights").stderr
    assert "c3d_weights: resumed from step 3" in said
    assert finished and finished.items() <= finished_results(project).items()
    assert tables(project) == tables(unbroken)
    for name in ("model.safetensors", "history.json"):
        assert stored(project, "c3d_weights", name) == stored(unbroken, "c3d_weights", name)
    assert as_it_lies(project / "videos") == videos
    assert not list((project / "store").glob("saves/**/*.safetensors"))


@pytest.fixture
def small_store(project):
    (store := project / "store").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=100k", "tmpfs", store]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root on Linux")
    yield store
    subprocess.run(["umount", store], check=True)


def test_a_full_disk_stops_the_run_and_the_next_one_finishes(project, unbroken, small_store):
    assert "No space left" in showtell("run", "--project", project, *INGEST, fails=True).stderr
    finished = finished_results(project)
    subprocess.run(["mount", "-o", "remount,size=10m", small_store], check=True)
    run(project, "frames", "narration")
    assert finished and finished.items() <= finished_results(project).items()
    assert tables(project) == tables(unbroken)


def test_two_runs_at_once_share_the_work(project, unbroken):
    with ThreadPoolExecutor() as pool:
        both = list(pool.map(lambda _: showtell_json("run", "--project", project, *INGEST), range(2)))
    for asset in ("videos", "narration", "frames"):
        assert sum(counts[asset]["computed"] for counts in both) == 3
    assert tables(project) == tables(unbroken)


@pytest.fixture
def remembered_ffmpeg(monkeypatch):
    """Each command runs once, which makes dozens of ingests cheap."""
    outputs, run_once = {}, process._run_once

    def remembered(command, path, *rest):
        if (key := (*command, path.name)) not in outputs:
            outputs[key] = list(run_once(command, path, *rest))
        yield from outputs[key]

    monkeypatch.setattr(process, "_run_once", remembered)


def break_write(patch, nth):
    """The nth file keeps half of its bytes, and no file is begun after it: a full disk, or a kill."""
    fault = OSError(errno.ENOSPC, "No space left on device")
    begin, numbers, doomed = LocalFileOpener._open, itertools.count(1), []

    def opening(file):
        if "w" in file.mode and (number := next(numbers)) >= nth:
            if number > nth:
                raise fault
            doomed.append(file)
        begin(file)

    def closing(file, *error):
        file.f.close()
        if file in doomed:
            doomed.clear()
            os.truncate(file.path, Path(file.path).stat().st_size // 2)
            raise fault

    patch.setattr(LocalFileOpener, "_open", opening)
    patch.setattr(LocalFileOpener, "close", closing)
    patch.setattr(LocalFileOpener, "__exit__", closing)


def test_an_ingest_recovers_from_a_fault_at_every_write(tmp_path, remembered_ffmpeg):
    def ingest():
        return run(project, "frames", "grounding_shards")

    def contents():
        found = shards(project, "grounding_shards")
        return tables(project), [found.raw(row) for row in found.live("train")]

    project = make_project(tmp_path, ["a.mp4"])
    save_mmaction2(project / "c3d.pth", width=1)
    save_settings(project, {"c3d.weights": "c3d.pth", "c3d.fps": 4, "frame_features.model": "off"})
    ingest()
    expected = contents()
    assert expected[1]

    for nth in itertools.count(1):
        shutil.rmtree(project / "store")
        with pytest.MonkeyPatch.context() as patch, suppress(OSError, ShowtellError):
            break_write(patch, nth)
            ingest()
            break  # there are fewer writes than that
        finished = finished_results(project)
        ingest()
        assert finished.items() <= finished_results(project).items(), nth
        assert contents() == expected, nth
    assert nth > 20 and computed(ingest()) == {}
