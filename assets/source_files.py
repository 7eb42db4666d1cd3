"""Reading a user's file, which may change or vanish with its drive at any moment."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from showtell.assets.errors import BadFile, ShowtellError


def exists(path: Path) -> bool:
    """`Path.exists` would take a missing permission or a failing drive for an absent file."""
    try:
        path.stat()
    except FileNotFoundError, NotADirectoryError, ValueError:  # the last for a NUL in it
        return False
    return True


def is_file(path: Path) -> bool:
    return exists(path) and path.is_file()


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Stops the run if the file changes meanwhile, since neither a result nor a `BadFile` would hold."""

    def require_unchanged() -> None:
        now = path.stat()
        if (now.st_size, now.st_mtime_ns) != (before.st_size, before.st_mtime_ns):
            raise ShowtellError(f"{path} changed while it was being read. Run again when it is whole.")

    try:
        before = path.stat()
        try:
            yield
        except BadFile:
            require_unchanged()
            raise
        require_unchanged()
    except OSError as error:
        raise ShowtellError(f"Cannot read {path}: {error.strerror or error}.") from error


def read_through(path: Path) -> None:
    """Meets any fault of the drive. ffmpeg reports those and some damage in the same words."""
    with reading(path), path.open("rb") as file:
        while file.read(2**20):
            pass
