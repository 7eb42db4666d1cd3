"""Find the videos in a folder, by name alone: no file is opened."""

import hashlib
import os
import re
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import IO, NamedTuple

from showtell.assets.errors import ShowtellError
from showtell.assets.source_files import exists

VIDEO_SUFFIXES = frozenset(
    {".3g2", ".3gp", ".asf", ".avi", ".divx", ".dv", ".f4v", ".flv", ".m2t", ".m2ts", ".m4v", ".mkv", ".mov"}
    | {".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".qt", ".ts", ".vob", ".webm", ".wmv"}
)

# Hidden files, and the folders in which network drives and archivers keep thumbnails and deleted files.
# A name that opens with an ellipsis is a title.
HIDDEN = re.compile(
    r"\.(?!\.\.).*|@eaDir|#recycle|\$RECYCLE\.BIN|System Volume Information|__MACOSX|lost\+found"
)

# A download in progress, or a marker that the file without this suffix is one.
UNFINISHED = re.compile(r"(.+)\.(aria2|crdownload|download|part|partial|part-frag\d+|tmp|ytdl|!qb|!ut)", re.I)

# What yt-dlp writes before it merges picture and sound: talk.f137.mp4, talk.fhls-720p.mp4, talk.temp.mp4.
UNMERGED = re.compile(r"(.+)\.(f\d{2,3}(-\w+)?|f(hls|dash)-[\w-]+|temp)\.\w+")


class FoundFile(NamedTuple):
    path: str  # posix, relative to the scanned folder
    size: int
    mtime_ns: int


class Stored(NamedTuple):
    """A file as it was when its content was hashed."""

    path: str  # within the videos folder
    size: int
    mtime_ns: int
    id: str
    is_video: bool

    @property
    def found(self) -> FoundFile:
        return FoundFile(self.path, self.size, self.mtime_ns)

    def file_in(self, folder: Path) -> Path:
        """Refuses a file that changed since, whose results would be stored under another content's key."""
        path = on_disk(folder, self.path)
        now = path.stat() if exists(path) else None
        if not now or (now.st_size, now.st_mtime_ns) != (self.size, self.mtime_ns):
            raise ShowtellError(f"{path} has changed or gone since the folder was read. Run `videos` again.")
        return path


@dataclass(frozen=True)
class Listing:
    videos: list[FoundFile] = field(default_factory=list)
    others: dict[str, list[FoundFile]] = field(default_factory=dict)  # by folder, "." for the top
    skipped: list[str] = field(default_factory=list)  # videos and folders that look unfinished or unmerged


Entries = dict[str, FoundFile | None]  # of one folder, by name; None for a subfolder


def scan_folder(folder: Path, skip: Collection[Path] = ()) -> Listing:
    """List `folder` and all below it but the folders in `skip`. Links are followed, each folder once."""
    listing = Listing()
    seen = {path.resolve() for path in skip}
    pending = deque([(folder, "")])
    while pending:
        # Links come last, so that a new link to a folder does not rename the videos in it.
        current, prefix = pending.pop()
        if prefix and current.resolve() in seen:
            continue
        seen.add(current.resolve())
        try:
            for name in _add(listing, _entries_on_disk(current, prefix), prefix):
                put = pending.appendleft if (current / name).is_symlink() else pending.append
                put((current / name, f"{prefix}{_as_text(name)}/"))
        except OSError as error:
            # Passing over it would look as if its videos had been deleted.
            raise ShowtellError(f"Cannot read the videos folder {current}: {error.strerror}.") from error
    return _in_order(listing)


def scan_files(files: Iterable[FoundFile]) -> Listing:
    """The same for a server's list of every file."""
    folders: dict[str, Entries] = defaultdict(dict)  # by prefix
    for file in files:
        *parents, name = file.path.split("/")
        prefix = ""
        for parent in parents:
            folders[prefix][parent] = None
            prefix += f"{parent}/"
        folders[prefix][name] = file
    listing, pending = Listing(), [""]
    for prefix in pending:
        visible = {name: file for name, file in folders[prefix].items() if not HIDDEN.fullmatch(name)}
        pending += [f"{prefix}{name}/" for name in _add(listing, visible, prefix)]
    return _in_order(listing)


def on_disk(folder: Path, path: str) -> Path:
    """Where a `FoundFile.path` lies. In it, a name's bytes that are not UTF-8 stand as `\\xe9`."""
    if "\\x" not in path or (folder / path).exists():
        return folder / path
    return folder / re.sub(r"\\x([89a-f][0-9a-f])", lambda found: os.fsdecode(bytes.fromhex(found[1])), path)


def content_id(path: Path) -> str:
    """32 hex characters that are the same for every copy of a file."""
    try:
        with path.open("rb") as file:
            return id_of_bytes(file)
    except OSError as error:
        raise ShowtellError(f"Cannot read {path}: {error.strerror}.") from error


def id_of_bytes(file: IO[bytes]) -> str:
    return hashlib.file_digest(file, "sha256").hexdigest()[:32]  # type: ignore[call-overload, arg-type]


def is_video(name: str) -> bool:
    return name[name.rfind(".") :].lower() in VIDEO_SUFFIXES


def _entries_on_disk(folder: Path, prefix: str) -> Entries:
    entries = Entries()
    with os.scandir(folder) as found:
        for entry in found:
            name = entry.name
            if HIDDEN.fullmatch(name):
                continue
            if entry.is_file():
                try:
                    stat = entry.stat()
                except FileNotFoundError:  # renamed by a downloader since the folder was listed
                    continue
                entries[name] = FoundFile(prefix + _as_text(name), stat.st_size, stat.st_mtime_ns)
            elif entry.is_dir():
                entries[name] = None
    return entries


def _add(listing: Listing, entries: Entries, prefix: str) -> list[str]:
    """Adds one folder's files, and gives the subfolders to look in."""
    unfinished, subfolders, others = _unfinished(entries) | _unmerged(entries), [], []
    for name, file in entries.items():
        if name in unfinished:
            if not file or is_video(_final_name(name)):
                listing.skipped.append(prefix + _as_text(name))
        elif not file:
            subfolders.append(name)
        elif is_video(name):
            listing.videos.append(file)
        else:
            others.append(file)
    if others:
        listing.others[prefix[:-1] or "."] = others
    return sorted(subfolders)


def _in_order(listing: Listing) -> Listing:
    for files in (listing.videos, *listing.others.values()):
        files.sort(key=attrgetter("path"))
    listing.skipped.sort()
    return listing


def _unfinished(entries: Entries) -> set[str]:
    names = set()
    for match in filter(None, map(UNFINISHED.fullmatch, entries)):
        # Safari downloads into the folder talk.mp4.download. Season.1.part is an ordinary folder.
        if entries[match[0]] or is_video(match[1]):
            names.add(match[0])
            # aria2 fills the file under its final name, and Firefox reserves that name with an empty file.
            if match[2] == "aria2" or ((final := entries.get(match[1])) and final.size == 0):
                names.add(match[1])
    return names


def _unmerged(entries: Entries) -> set[str]:
    """A part is told by another part or the merged video beside it. Alone, race.f50.mp4 is just a name."""
    parts = [name for name in entries if (".f" in name or ".temp." in name) and UNMERGED.fullmatch(name)]
    titles = {}
    for entry in entries if parts else ():
        name = _final_name(entry)
        if is_video(name) or name.endswith(".m4a"):
            titles[entry] = part[1] if (part := UNMERGED.fullmatch(name)) else name.rpartition(".")[0]
    counts = Counter(titles.values())
    return {name for name in parts if name in titles and counts[titles[name]] > 1}


def _final_name(name: str) -> str:
    return match[1] if (match := UNFINISHED.fullmatch(name)) else name


def _as_text(name: str) -> str:
    """Tables hold only Unicode."""
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")
