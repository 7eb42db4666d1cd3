"""The table of distinct videos, as later stages read it."""

from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from showtell.assets.store.state import State
from showtell.assets.videos.probe import VideoInfo
from showtell.assets.videos.scan import Stored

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
