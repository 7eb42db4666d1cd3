"""Where a project's videos come from: a folder on this machine, or one at an fsspec address."""

import os
import shutil
import tempfile
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PosixPath
from typing import IO, Protocol

from filelock import FileLock
from fsspec import AbstractFileSystem

from showtell.assets.errors import ShowtellError
from showtell.assets.store.addresses import version_of, without_secrets
from showtell.assets.store.folder import Folder
from showtell.assets.store.keys import digest
from showtell.assets.videos.scan import (
    FoundFile,
    Listing,
    Stored,
    content_id,
    id_of_bytes,
    on_disk,
    scan_files,
    scan_folder,
)
from showtell.assets.videos.settling import is_arriving

CHUNK_BYTES = 16 * 2**20


class Source(Protocol):
    """Paths are those of a `Listing`. As text, it is the folder's name, without credentials."""

    def scan(self, store: Folder) -> Listing:
        """Leaves out the store, which may lie within."""

    def content_id(self, path: str) -> str: ...

    def is_arriving(self, file: FoundFile, settle_s: float) -> bool: ...

    def open(self, file: Stored) -> IO[bytes]:
        """For reading parts, with `seek`. Refuses a file that changed since it was hashed."""

    def fetch(self, file: Stored | FoundFile) -> Path:
        """A path on this machine, good for as long as the object is kept. Refuses a file that changed."""

    def companion(self, name: str) -> Path:
        """Where to read a file that serves the whole library, such as caption.json. It may not exist."""


class LocalSource:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __str__(self) -> str:
        return str(self.folder)

    def scan(self, store: Folder) -> Listing:
        return scan_folder(self.folder, skip=[Path(store.path)] if store.is_local else [])

    def content_id(self, path: str) -> str:
        return content_id(on_disk(self.folder, path))

    def is_arriving(self, file: FoundFile, settle_s: float) -> bool:
        return is_arriving(on_disk(self.folder, file.path), settle_s)

    def open(self, file: Stored) -> IO[bytes]:
        return self.fetch(file).open("rb")

    def fetch(self, file: Stored | FoundFile) -> Path:
        return file.file_in(self.folder) if isinstance(file, Stored) else on_disk(self.folder, file.path)

    def companion(self, name: str) -> Path:
        return self.folder / name


class Download(PosixPath):
    """Unlike a plain path it can be watched, and the file is deleted with the last reference to it."""


class RemoteSource:
    def __init__(self, url: str, fs: AbstractFileSystem, path: str, cache: Path) -> None:
        self.name, self.root, self.cache = without_secrets(url).rstrip("/"), Folder(fs, path), cache
        self.latest: tuple[Stored | FoundFile, Path] | None = None

    def __str__(self) -> str:
        return self.name

    @contextmanager
    def reading(self, path: str = "") -> Iterator[None]:
        """Whatever goes wrong here is the fault of the network or the server, and never of the file."""
        try:
            yield
        except ShowtellError:
            raise
        except FileNotFoundError as error:
            raise self.changed(path) from error
        except Exception as error:  # each library has its own
            what = f"{self}/{path}" if path else f"the videos folder {self}"
            raise ShowtellError(f"Cannot read {what}: {error}") from error

    def changed(self, path: str) -> ShowtellError:
        if not path:
            return ShowtellError(f"Cannot read the videos folder {self}: it does not exist.")
        return ShowtellError(
            f"{self}/{path} has changed or gone since the folder was read. Run `videos` again."
        )

    def scan(self, store: Folder) -> Listing:
        within = f"{store.path}/" if store.fs == self.root.fs else None
        with self.reading():
            # A folder that cannot be listed would otherwise pass for an empty one.
            options = {} if self.root.has_no_folders else {"on_error": "raise"}
            found = self.root.fs.find(self.root.path, detail=True, **options)
        return scan_files(
            FoundFile(path.removeprefix(f"{self.root.path}/"), about["size"] or 0, version_of(about))
            for path, about in found.items()
            if path.startswith(f"{self.root.path}/") and not path.endswith("/")
            if not (within and path.startswith(within))
        )

    def content_id(self, path: str) -> str:
        with self.reading(path), self.root.open(path, CHUNK_BYTES) as file:
            return id_of_bytes(file)

    def is_arriving(self, file: FoundFile, settle_s: float) -> bool:
        return time.time() - file.mtime_ns // 10**9 < settle_s

    def open(self, file: Stored) -> IO[bytes]:
        with self.reading(file.path):
            about = self.root.fs.info(f"{self.root.path}/{file.path}")
            if (about["size"], version_of(about)) != (file.size, file.mtime_ns):
                raise self.changed(file.path)
            return self.root.open(file.path)

    def fetch(self, file: Stored | FoundFile) -> Path:
        if (latest := self.latest) and latest[0] == file:
            return latest[1]
        folder = tempfile.mkdtemp(prefix="showtell-")
        copy = Download(folder, file.path.rpartition("/")[2])  # readers go by the name, and errors give it
        weakref.finalize(copy, shutil.rmtree, folder, ignore_errors=True)
        self.download(file.path, copy)
        if isinstance(file, Stored) and content_id(copy) != file.id:
            raise self.changed(file.path)
        self.latest = file, copy
        return copy

    def companion(self, name: str) -> Path:
        """A copy in the project's folder, with the time of the original."""
        copy = self.cache / digest(self.name) / name
        with self.reading(name):
            try:
                version = version_of(self.root.fs.info(f"{self.root.path}/{name}"))
            except FileNotFoundError:
                copy.unlink(missing_ok=True)
                return copy
        with FileLock(f"{copy}.lock"):
            if not copy.exists() or copy.stat().st_mtime_ns != version:
                self.download(name, draft := Path(f"{copy}.draft"))
                os.utime(draft, ns=(version, version))
                draft.replace(copy)
        return copy

    def download(self, path: str, to: Path) -> None:
        with self.reading(path), self.root.open(path, CHUNK_BYTES) as original, to.open("wb") as copy:
            shutil.copyfileobj(original, copy, CHUNK_BYTES)
