"""Lets one project at a time write to a store that several can reach.

File locks hold only within a project's folder. So each writer also keeps an empty file fresh in the store,
and looks for others' only after it has made its own: of two that start together, one sees the other.
"""

import os
import re
import socket
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Self

from filelock import FileLock

from showtell.assets.errors import ShowtellError
from showtell.assets.source_files import exists
from showtell.assets.store.folder import Folder
from showtell.assets.store.keys import digest

RENEW_S, EXPIRE_S = 20.0, 120.0


def name_of(project_folder: Path) -> str:
    """The same for all runs that share file locks. Containers may share a host's name and a path."""
    path = project_folder / ".locks/identity"
    with FileLock(f"{path}.lock"):
        if not exists(path):
            path.write_text(uuid.uuid4().hex)
        host = re.sub(r"[^\w-]", "-", socket.gethostname())
        return f"{host}.{digest(str(project_folder), path.read_text())[:12]}"


class Lease:
    """As a context, it may be entered again while it is held."""

    def __init__(self, root: Folder, project_folder: Path) -> None:
        self.folder, self.project_folder = root / "writers", project_folder
        self.is_needed = not (root.is_local and Path(root.path).resolve().is_relative_to(project_folder))
        self.depth, self.name = 0, ""

    def times(self) -> dict[str, float]:
        """By writer, when it was last heard of, on the store's clock."""
        return {name: stamp / 1e9 for name, stamp in self.folder.versions().items()}

    def rival(self) -> str | None:
        """The machine of another project that is writing now."""
        if not self.is_needed:
            return None
        times, own = self.times(), name_of(self.project_folder)
        now_s = times.get(self.name, time.time())
        live = (name for name, time_s in times.items() if now_s - time_s < EXPIRE_S)
        return next((name.partition(".")[0] for name in live if not name.startswith(own)), None)

    def __enter__(self) -> Self:
        if self.is_needed and not self.depth:
            self.take()
        self.depth += 1
        return self

    def __exit__(self, *_: object) -> None:
        self.depth -= 1
        if self.is_needed and not self.depth:
            self.released.set()
            self.renewer.join()
            self.remove(self.name)

    def take(self) -> None:
        self.name = f"{name_of(self.project_folder)}.{os.getpid()}-{uuid.uuid4().hex[:8]}"
        self.folder.write(self.name, b"")
        times = self.times()
        for name in (name for name, time_s in times.items() if times[self.name] - time_s >= EXPIRE_S):
            self.remove(name)  # which tells its writer, if that was only asleep
        if rival := self.rival():
            self.remove(self.name)
            raise ShowtellError(
                f"Another project, on {rival}, is writing to this store. Try again when it has finished, "
                f"or {EXPIRE_S:.0f} s after it was killed."
            )
        self.released = threading.Event()
        self.renewer = threading.Thread(target=self.renew, daemon=True)
        self.renewer.start()

    def renew(self) -> None:
        while not self.released.wait(RENEW_S):
            with suppress(Exception):  # the work meets the same fault, and reports it
                if self.folder.has(self.name):
                    self.folder.write(self.name, b"")

    def confirm(self) -> None:
        """Before a write that takes the next number of a series."""
        if self.is_needed and self.depth and not self.folder.has(self.name):
            raise ShowtellError(
                f"This run was silent for over {EXPIRE_S:.0f} s, and another took over the store. Run again."
            )

    def remove(self, name: str) -> None:
        with suppress(Exception):  # it expires by itself
            self.folder.fs.rm_file(f"{self.folder.path}/{name}")
