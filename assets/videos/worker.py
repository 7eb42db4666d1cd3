"""Run PyAV in processes that outlive a video, so that a short video pays for no launch.

A worker reads only what it reads without a hitch. At any error, message, crash or hang it declines, and the
caller turns to the ffmpeg program. So a worker never decides that a file is bad, and cannot end the run.
"""

import atexit
import os
import select
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate

from showtell.assets.errors import ShowtellError
from showtell.assets.videos import process

if TYPE_CHECKING:
    from av.container import InputContainer


IDLE_S = 20  # after which a worker ends, and leaves its memory to training
BATCH_ITEMS, BATCH_S = 16, 0.2  # items are sent together, as each message takes the caller's GIL
MORE, DONE, DECLINED = range(3)


class Declined(Exception):
    """A fast way does not suit this file. What it has yielded is right."""


class Worker:
    def __init__(self) -> None:
        self.has_served = False
        self.connection, theirs = Pipe()
        self.log = tempfile.TemporaryFile()  # noqa: SIM115
        # The same modules as here, and none from the current folder (-P).
        paths = os.pathsep.join(filter(None, sys.path))
        with theirs:
            # Not multiprocessing, which would import the caller's main module again, torch and all.
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"import {__name__} as w; w.serve({theirs.fileno()})"],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=self.log,
                pass_fds=[theirs.fileno()],
                env=os.environ | {"PYTHONPATH": paths, "OPENBLAS_NUM_THREADS": "1"},
            )

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        self.connection.close()
        self.log.close()

    def raise_for_machine(self, path: Path) -> None:
        """Once it has closed its end. A crash may be the file's doing, and an idle worker ends with 0."""
        if exit_code := self.process.wait():
            process.raise_for_signal("The decoder", path, exit_code)
        if exit_code > 0:
            self.log.seek(0)
            last_line = self.log.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise ShowtellError(f"PyAV does not work on this machine: {last_line}")


_idle: list[Worker] = []
os.register_at_fork(after_in_child=_idle.clear)


@atexit.register
def stop_idle_workers() -> None:
    with suppress(IndexError):
        while True:
            _idle.pop().stop()


def in_worker[**Rest, Item](
    job: Callable[Concatenate[Path, Rest], Iterable[Item]],
    path: Path,
    /,
    *args: Rest.args,
    **options: Rest.kwargs,
) -> Generator[Item]:
    """Yield what `job` yields, or raise `Declined`. Threads may call this at once: each gets a worker."""
    worker, state, was_ending = _take(), MORE, False
    try:
        # A plain path: to unpickle a download, the worker would import the store and Arrow.
        worker.connection.send((job, (Path(path).absolute(), *args), options))
        while state == MORE and worker.connection.poll(process.STALL_S):
            state, items = worker.connection.recv()
            yield from items
    except EOFError, OSError:
        worker.raise_for_machine(path)
        was_ending = worker.has_served and worker.process.returncode == 0
    finally:
        if state == MORE:
            worker.stop()
        else:
            worker.has_served = True
            _idle.append(worker)
    if was_ending:  # which must not decide the way: another version of ffmpeg may give other pixels
        yield from in_worker(job, path, *args, **options)
    elif state != DONE:
        raise Declined


def _take() -> Worker:
    with suppress(IndexError):
        while (worker := _idle.pop()).process.poll() is not None:
            worker.stop()
        return worker
    try:
        return Worker()
    except OSError as error:
        raise ShowtellError(f"Cannot start a decoder: {error}.") from error


def open_video(path: Path) -> InputContainer:
    """For a job."""
    import av

    container = av.open(f"file:{path}", container_options=dict(process.INPUT_OPTIONS))
    container.flags &= ~av.container.Flags.gen_pts.value  # PyAV would make up the times that a file lacks
    return container


def serve(descriptor: int) -> None:
    """The worker's whole life."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    import av.logging

    # Straight to standard error: PyAV's own callback needs the GIL, and can deadlock a decoder's threads.
    av.logging.restore_default_callback()
    av.logging.set_libav_level(av.logging.ERROR)
    with Connection(descriptor) as connection, suppress(EOFError, ConnectionError):
        while connection.poll(IDLE_S):
            order = connection.recv()
            with _watching_stderr() as has_logged:
                for message in _messages(has_logged, *order):
                    connection.send(message)


@contextmanager
def _watching_stderr() -> Iterator[Callable[[], bool]]:
    """By a pipe: on a full disk a file would stay empty, and a damaged video would pass for whole."""
    usual, (heard, said) = os.dup(2), os.pipe()
    os.set_blocking(said, False)  # nobody reads it
    os.dup2(said, 2)
    try:
        yield lambda: bool(select.select([heard], [], [], 0)[0])
    finally:
        os.dup2(usual, 2)
        for descriptor in (usual, heard, said):
            os.close(descriptor)


def _messages(
    has_logged: Callable[[], bool],
    job: Callable[..., Iterable[Any]],
    args: tuple[Any, ...],
    options: dict[str, Any],
) -> Iterator[tuple[int, list[Any]]]:
    batch, sent_s = [], time.monotonic()
    try:
        for item in job(*args, **options):
            if has_logged():
                raise Declined
            batch.append(item)
            if len(batch) == BATCH_ITEMS or time.monotonic() > sent_s + BATCH_S:
                yield MORE, batch
                batch, sent_s = [], time.monotonic()
    except Exception:  # a damaged file can cause nearly any
        yield DECLINED, batch
    else:
        yield DECLINED if has_logged() else DONE, batch
