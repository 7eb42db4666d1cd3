"""The table of distinct videos, as later stages read it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count

import pyarrow as pa
import pyarrow.compute as pc

from showtell.assets.store.folder import ROWS, as_list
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
VIDEOS_KEPT = 1024


@dataclass(frozen=True)
class Video:
    file: Stored
    subtitles: Stored | None
    split: str
    videos: State = field(repr=False, compare=False)

    @cached_property
    def info(self) -> VideoInfo:
        return VideoInfo.model_validate(self.videos.manifest[self.file.id].facts["info"])


class Library(Mapping[str, Video]):
    """By id, in order of path. A video is made when it is asked for, since there may be millions."""

    def __init__(self, videos: State) -> None:
        self.state, self.recent = videos, dict[str, Video]()
        where = None if videos.only is None else ("id", videos.only)
        self.rows = videos.folder.read_columns(ROWS, ["id", "video", "subtitles", "split"], where)
        self.numbers = dict(zip(as_list(self.rows["id"]), count()))

    @cached_property
    def files(self) -> list[list[pa.Array]]:
        """The columns of FILES for each row's video, and for its subtitles."""
        paths = [self.rows["video"], self.rows["subtitles"]]
        where = None if self.state.only is None else ("path", [*as_list(paths[0]), *as_list(paths[1])])
        files = self.state.folder.read_columns(FILES, FILES_SCHEMA.names, where)
        taken = (files.take(pc.index_in(column, files["path"].combine_chunks())) for column in paths)
        return [[column.combine_chunks() for column in table.columns] for table in taken]

    def __getitem__(self, video: str) -> Video:
        if not (found := self.recent.get(video)):
            row = self.numbers[video]
            file, subtitles = (Stored(*[column[row].as_py() for column in some]) for some in self.files)
            found = Video(
                file, subtitles if subtitles.path else None, self.rows["split"][row].as_py(), self.state
            )
            if len(self.recent) >= VIDEOS_KEPT:
                self.recent.clear()
            self.recent[video] = found
        return found

    def __contains__(self, video: object) -> bool:
        return video in self.numbers

    def __iter__(self) -> Iterator[str]:
        return iter(self.numbers)

    def __len__(self) -> int:
        return len(self.numbers)


def read_files(videos: State | None) -> dict[str, Stored]:
    if not videos or videos.record.off:
        return {}
    files: dict[str, Stored] = {}
    for batch in videos.folder.read_batches(FILES, FILES_SCHEMA.names):
        columns = list(map(as_list, batch.columns))
        files.update(zip(columns[0], map(Stored, *columns, strict=True), strict=True))
    return files


def read_library(videos: State) -> Mapping[str, Video]:
    return Library(videos)


def ids_by_path(videos: State) -> dict[str, str]:
    if videos.record.off:
        return {}
    files = videos.folder.read_columns(FILES, ["path", "id", "is_video"])
    paths, ids, _ = files.filter(files["is_video"]).columns
    return dict(zip(as_list(paths), as_list(ids), strict=True))
