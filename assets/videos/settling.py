"""Tells files that are still being copied from those that have arrived."""

import fcntl
import signal
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from showtell.assets.videos.scan import FoundFile, Listing, Stored


def open_for_writing(path: Path) -> bool:
    """Linux refuses a read lease on such a file. It cannot tell of others' files, or on a network drive."""
    if not hasattr(fcntl, "F_SETLEASE"):
        return False
    try:
        with path.open("rb") as file:
            # A writer that comes meanwhile sends a signal. The usual one would end this process.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def is_arriving(path: Path, settle_s: float) -> bool:
    try:  # by ctime, since a copy may be given the original's mtime
        return time.time() - path.stat().st_ctime < settle_s or open_for_writing(path)
    except FileNotFoundError:
        return True


def settled(listing: Listing, known: Mapping[str, Stored], arriving: Callable[[FoundFile], bool]) -> Listing:
    """The folder as if what is arriving had not begun to: a new file is absent, and an old one as it was."""
    unchanged = {(file.size, file.mtime_ns) for file in known.values()}

    def keep(files: list[FoundFile]) -> list[FoundFile]:
        kept = []
        for file in files:
            if (file.size, file.mtime_ns) in unchanged or not arriving(file):
                kept.append(file)
            elif file.path in known:
                kept.append(known[file.path].found)
        return kept

    return Listing(
        keep(listing.videos), {name: keep(files) for name, files in listing.others.items()}, listing.skipped
    )
