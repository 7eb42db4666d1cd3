"""Find the videos in a folder, by name alone: no file is opened."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from showtell.assets.errors import ShowtellError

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


@dataclass(frozen=True, order=True)
class FoundFile:
    path: str  # posix, relative to the scanned folder
    size: int
    mtime_ns: int


@dataclass(frozen=True)
class Listing:
    videos: list[FoundFile] = field(default_factory=list)
    others: dict[str, list[FoundFile]] = field(default_factory=dict)  # by folder, "." for the top
    skipped: list[str] = field(default_factory=list)  # videos and folders that look unfinished or unmerged


def scan_folder(folder: Path, skip: Collection[Path] = ()) -> Listing:
    """List `folder` and all below it but the folders in `skip`. Links are followed, each folder once."""
    listing = Listing()
    seen = {path.resolve() for path in skip}
    pending = [(folder, "")]
    while pending:
        # Links come last, so that a new link to a folder does not rename the videos in it.
        current, prefix = pending.pop()
        if prefix and current.resolve() in seen:
            continue
        seen.add(current.resolve())
        try:
            entries = _visible_entries(current)
            unfinished = _unfinished(entries) | _unmerged(entries)
            for entry in entries:
                if entry.name in unfinished:
                    if entry.is_dir() or is_video(_final_name(entry.name)):
                        listing.skipped.append(_as_text(prefix + entry.name))
                elif entry.is_dir():
                    place = 0 if entry.is_symlink() else len(pending)
                    pending.insert(place, (Path(entry.path), f"{prefix}{entry.name}/"))
                elif entry.is_file():
                    _add(listing, entry, prefix)
        except OSError as error:
            # Passing over it would look as if its videos had been deleted.
            raise ShowtellError(f"Cannot read the videos folder {current}: {error.strerror}.") from error
    listing.videos.sort()
    listing.skipped.sort()
    return listing


def on_disk(folder: Path, path: str) -> Path:
    """Where a `FoundFile.path` lies. In it, a name's bytes that are not UTF-8 stand as `\\xe9`."""
    if "\\x" not in path or (folder / path).exists():
        return folder / path
    return folder / re.sub(r"\\x([89a-f][0-9a-f])", lambda found: os.fsdecode(bytes.fromhex(found[1])), path)


def content_id(path: Path) -> str:
    """32 hex characters that are the same for every copy of a file."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except OSError as error:
        raise ShowtellError(f"Cannot read {path}: {error.strerror}.") from error


def _visible_entries(folder: Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as found:
        return sorted((entry for entry in found if not HIDDEN.fullmatch(entry.name)), key=lambda e: e.name)


def _unfinished(entries: list[os.DirEntry[str]]) -> set[str]:
    names = set()
    for entry in entries:
        match = UNFINISHED.fullmatch(entry.name)
        # Safari downloads into the folder talk.mp4.download. Season.1.part is an ordinary folder.
        if match and (not entry.is_dir() or is_video(match[1])):
            names.add(entry.name)
            # aria2 fills the file under its final name, and Firefox reserves that name with an empty file.
            if match[2] == "aria2" or _is_empty(Path(entry.path).parent / match[1]):
                names.add(match[1])
    return names


def _unmerged(entries: list[os.DirEntry[str]]) -> set[str]:
    """A part is told by another part or the merged video beside it. Alone, race.f50.mp4 is just a name."""
    titles = {}
    for entry in entries:
        name = _final_name(entry.name)
        if is_video(name) or name.endswith(".m4a"):
            titles[entry.name] = part[1] if (part := UNMERGED.fullmatch(name)) else name.rpartition(".")[0]
    counts = Counter(titles.values())
    return {name for name, title in titles.items() if counts[title] > 1 and UNMERGED.fullmatch(name)}


def _final_name(name: str) -> str:
    return match[1] if (match := UNFINISHED.fullmatch(name)) else name


def is_video(name: str) -> bool:
    return name[name.rfind(".") :].lower() in VIDEO_SUFFIXES


def _as_text(path: str) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")  # tables hold only Unicode


def _is_empty(path: Path) -> bool:
    return path.is_file() and path.stat().st_size == 0


def _add(listing: Listing, entry: os.DirEntry[str], prefix: str) -> None:
    try:
        stat = entry.stat()
    except FileNotFoundError:  # renamed by a downloader since the folder was listed
        return
    path = _as_text(prefix + entry.name)
    found = FoundFile(path, stat.st_size, stat.st_mtime_ns)
    if is_video(entry.name):
        listing.videos.append(found)
    else:
        listing.others.setdefault(path.rpartition("/")[0] or ".", []).append(found)
