"""How long videos are, from a table beside annotations that do not say."""

import re
from collections.abc import Iterable
from pathlib import Path

from showtell.assets.annotations.documents import read_document, reading
from showtell.assets.annotations.tables import read_rows
from showtell.assets.annotations.times import parse_seconds

_NAMES = re.compile(r"durations\.[ct]sv|(charades_v1_(train|test)|epic_video_info)\.csv", re.IGNORECASE)
_COLUMNS = {"video": ("video_id", "video_name", "file", "file_name", "id"), "duration": ("length",)}


def duration_files(annotations: Path) -> list[Path]:
    folder = annotations if annotations.is_dir() else annotations.parent
    return [path for path in sorted(folder.iterdir()) if _NAMES.fullmatch(path.name)]


def read_durations(files: Iterable[Path]) -> dict[str, float]:
    """Seconds, by the video's name as the file has it."""
    durations_s: dict[str, float] = {}
    for path in files:
        for place, cells, separator in read_rows(path, read_document(path), _COLUMNS):
            if cells["video"] and cells["duration"]:
                with reading(path, place):
                    seconds = parse_seconds(cells["duration"], separator == ",")
                    if seconds <= 0:
                        raise ValueError(f"the duration is {seconds:g}")
                    if durations_s.setdefault(cells["video"], seconds) != seconds:
                        raise ValueError(f"{cells['video']} already has another duration")
    return durations_s
