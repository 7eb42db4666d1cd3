"""A video is set aside for good, so a `BadFile` is let through only once the machine is ruled out.

A read error, a drive that hangs or a short spell without memory can look just like damage. But damage is
still there on a second try, in a file that the drive gives in full, with an ffmpeg that is in working order.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Concatenate

from showtell.assets.errors import BadFile, ShowtellError
from showtell.assets.source_files import read_through, reading
from showtell.assets.videos.process import require_working


def checks_blame[**Rest, Item](
    read: Callable[Concatenate[Path, Rest], Item],
) -> Callable[Concatenate[Path, Rest], Item]:
    """For a function that reads the video named by its first argument."""

    @wraps(read)
    def checked(path: Path, /, *args: Rest.args, **options: Rest.kwargs) -> Item:
        with _blame_checked(path, lambda: read(path, *args, **options)):
            return read(path, *args, **options)

    return checked


def stream_checks_blame[**Rest, Item](
    read: Callable[Concatenate[Path, Rest], Generator[Item]],
) -> Callable[Concatenate[Path, Rest], Generator[Item]]:
    """The same for a generator."""

    @wraps(read)
    def checked(path: Path, /, *args: Rest.args, **options: Rest.kwargs) -> Generator[Item]:
        with _blame_checked(path, lambda: deque(read(path, *args, **options), maxlen=0)):
            yield from read(path, *args, **options)

    return checked


@contextmanager
def _blame_checked(path: Path, read_again: Callable[[], object]) -> Iterator[None]:
    with reading(path):
        try:
            yield
        except BadFile as first:
            read_through(path)
            try:
                read_again()
            except BadFile:
                require_working("ffprobe")
                require_working("ffmpeg")
                raise
            raise ShowtellError(
                f"Reading {path} failed once and then worked, so the drive or the machine is at fault. "
                "Run again."
            ) from first
