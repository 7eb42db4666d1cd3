import os

import pytest

from showtell.models import cores


@pytest.fixture(autouse=True)
def large_host(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 128)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(16)), raising=False)


@pytest.mark.parametrize(
    "files, expected",
    [
        ({}, 16),
        ({"cpu.max": "max 100000\n"}, 16),
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "6400000 100000\n"}, 16),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 16),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
    ],
)
def test_a_container_gets_its_own_cores_and_not_the_hosts(tmp_path, files, expected):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert cores.usable_cores(tmp_path) == expected


@pytest.mark.parametrize("usable, given, expected", [(4, None, "4"), (4, "2", "2"), (16, None, None)])
def test_torch_is_told_of_a_quota(monkeypatch, usable, given, expected):
    monkeypatch.setattr(cores, "usable_cores", lambda: usable)
    monkeypatch.setattr(os, "environ", {"OMP_NUM_THREADS": given} if given else {})
    cores.keep_threads_within_quota()
    assert os.environ.get("OMP_NUM_THREADS") == expected
