"""The table of distinct videos, as later stages read it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pyarrow as pa

from showtell.assets.errors import ShowtellError
from showtell.assets.store.state import State
from showtell.assets.videos.probe import VideoInfo
from showtell.assets.videos.scan import FoundFile, on_disk

BEYOND_LIMIT = "beyond the limit"
FILES = "files.parquet"  # every video and subtitle file, copies and bad ones included
FILES_SCHEMA = pa.schema(
    {
        "path": pa.string(),
        "size": pa.int64(),
        "mtime_ns": pa.int64(),
        "id": pa.string(),
        "is_video": pa.bool_(),
    }
)
SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "video": pa.string(),
        "duration_s": pa.float64(),
        "width": pa.int32(),
        "height": pa.int32(),
        "bytes": pa.int64(),
        "split": pa.string(),
        "subtitles": pa.string(),
    }
)


@dataclass(frozen=True)
class Stored:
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
        now = path.stat() if path.exists() else None
        if not now or (now.st_size, now.st_mtime_ns) != (self.size, self.mtime_ns):
            raise ShowtellError(f"{path} has changed or gone since the folder was read. Run `videos` again.")
        return path


@dataclass(frozen=True)
class Video:
    file: Stored
    subtitles: Stored | None
    split: str
    probed: dict[str, object]

    @cached_property
    def info(self) -> VideoInfo:
        return VideoInfo.model_validate(self.probed)


def read_files(videos: State | None) -> dict[str, Stored]:
    rows = videos.folder.read_rows(FILES) if videos and not videos.record.off else []
    return {row["path"]: Stored(**row) for row in rows}


def read_library(videos: State) -> dict[str, Video]:
    files = read_files(videos)
    return {
        row["id"]: Video(
            files[row["video"]],
            files.get(row["subtitles"]),
            row["split"],
            videos.manifest[row["id"]].facts["info"],
        )
        for row in videos.folder.read_rows()
    }


def ids_by_path(videos: State) -> dict[str, str]:
    return {path: file.id for path, file in read_files(videos).items() if file.is_video}
