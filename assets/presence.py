"""Which runs are at work on a project. Each holds a lock, which the system frees however it dies."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

FOLDER = ".locks/runs"


@dataclass(frozen=True)
class Presence:
    file: Path
    run_id: str
    work: str  # ingest or training
    alive: bool


@contextmanager
def present(project_folder: Path, run_id: str, work: str) -> Iterator[None]:
    path = project_folder / FOLDER / f"{run_id}.{os.getpid()}.{work}"
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.draft")  # so that the file is never seen unlocked
    with draft.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        draft.rename(path)
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def runs_in(project_folder: Path) -> list[Presence]:
    """Those at work, and those that were killed: a run that ends in any other way takes its file along."""
    found = []
    for path in sorted((project_folder / FOLDER).glob("*.*.*")):
        run_id, _, work = path.name.split(".", 2)
        with suppress(FileNotFoundError), path.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                if path.exists() and not work.endswith(".draft"):
                    found.append(Presence(path, run_id, work, alive=False))
            except BlockingIOError:
                found.append(Presence(path, run_id, work, alive=True))
    return found
