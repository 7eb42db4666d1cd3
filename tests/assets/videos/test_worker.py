"""Each job here is a function that a worker can import, called with a path."""

import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from showtell.assets.errors import BadFile, ShowtellError
from showtell.assets.videos import process, worker
from showtell.assets.videos.worker import Declined, in_worker


def shell(script):
    """In the script, $PPID is the worker."""
    return in_worker(subprocess.check_output, Path("/bin/sh"), input=script.encode())


def worker_id():
    return int(bytes(shell("echo $PPID")))


def test_a_worker_serves_one_video_after_another_and_each_caller_has_its_own():
    first = worker_id()
    assert worker_id() == first
    unfinished = shell("seq 100")
    next(unfinished)
    assert worker_id() != first
    unfinished.close()
    with pytest.raises(ProcessLookupError):
        os.kill(first, 0)


@pytest.mark.parametrize("script", ["exit 1", "echo 'error while decoding' >&2; echo a picture"])
def test_an_error_or_a_message_declines_with_nothing_yielded(script):
    first = worker_id()
    with pytest.raises(Declined):
        next(shell(script))
    assert worker_id() == first


@pytest.mark.parametrize("script", ["kill -SEGV $PPID", "sleep 1"])
def test_a_crash_or_a_hang_declines(script, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)  # for a core dump
    worker.stop_idle_workers()
    first = worker_id()
    with monkeypatch.context() as patch, pytest.raises(Declined):
        patch.setattr(process, "STALL_S", 0.3 if "sleep" in script else 60)
        next(shell(script))
    assert worker_id() != first


@pytest.mark.parametrize(("name", "words"), [("KILL", "lack of memory"), ("INT", "interrupted")])
def test_a_signal_from_outside_stops_the_run(name, words):
    with pytest.raises(ShowtellError, match=words) as error:
        next(shell(f"kill -{name} $PPID"))
    assert not isinstance(error.value, BadFile)


def test_a_worker_that_ended_while_idle_is_replaced():
    os.kill(first := worker_id(), signal.SIGKILL)
    worker._idle[-1].process.wait()
    assert worker_id() != first


def test_a_worker_that_retires_as_it_is_taken_is_replaced(monkeypatch):
    first = worker_id()
    with socket.socket(fileno=os.dup(worker._idle[-1].connection.fileno())) as ours:
        ours.shutdown(socket.SHUT_WR)  # it ends with 0, as when it has been idle
    monkeypatch.setattr(worker._idle[-1].process, "poll", lambda: None)
    monkeypatch.setattr(worker._idle[-1].process, "kill", lambda: None)
    assert worker_id() != first


def test_a_broken_install_is_reported(tmp_path, monkeypatch):
    worker.stop_idle_workers()
    (tmp_path / "av.py").write_text("raise ImportError('no libavcodec')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ShowtellError, match=r"PyAV does not work.*no libavcodec"):
        worker_id()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="Linux has it")
def test_a_message_is_noticed_on_a_full_disk(monkeypatch):
    worker.stop_idle_workers()
    monkeypatch.setattr(worker.tempfile, "TemporaryFile", lambda: Path("/dev/full").open("r+b"))  # noqa: SIM115
    with pytest.raises(Declined):
        next(shell("echo 'File ended prematurely' >&2; echo a picture"))
    worker.stop_idle_workers()
