"""Reads sentences with their times from any of the supported formats, recognised by content."""

import json
import re
from pathlib import Path
from typing import Any

from showtell.assets.annotations.documents import is_json, numbered_lines, parse_json, read_document, reading
from showtell.assets.annotations.moment_file import Moment, MomentFile, Split
from showtell.assets.annotations.tables import Row, read_rows
from showtell.assets.annotations.times import parse_seconds
from showtell.assets.errors import ShowtellError

__all__ = ["Moment", "MomentFile", "Split", "read_moments"]

# EPIC-KITCHENS' action files are such a table: video_id, start_timestamp, stop_timestamp, narration.
MOMENT_COLUMNS = {
    "video": ("video_id", "video_name", "video_file", "file", "file_name", "path"),
    "start": ("start_time", "start_timestamp", "begin", "from"),
    "end": ("end_time", "end_timestamp", "stop", "stop_time", "stop_timestamp", "to"),
    "sentence": ("narration", "query", "caption", "description", "text"),
}
_NO_TIME = ("", "-", "?", "na", "n/a", "#n/a", "nan", "null")
_CHARADES_LINE = re.compile(r"(\S+)\s+([-\d.]+)\s+([-\d.]+)\s*##(.*)")


def read_moments(path: Path) -> MomentFile:
    text = read_document(path)
    first_line = text.lstrip().partition("\n")[0]
    if _CHARADES_LINE.match(first_line):
        return _charades_sta(path, text)
    if not is_json(path, text):
        return _table(path, text)
    if re.search(r'"vid"\s*:', first_line):
        return _qvhighlights(path, text)
    document = parse_json(path, text)
    return _youcook2(path, document) if "database" in document else _tacos_or_activitynet(path, document)


def _table(path: Path, text: str) -> MomentFile:
    rows = list(read_rows(path, text, MOMENT_COLUMNS, {"split": ("subset",)}))
    _refuse_retyped_times(path, rows)
    found = MomentFile()
    for place, cells, separator in rows:
        with reading(path, place):
            times = (cells["start"], cells["end"])
            is_timed = not any(time.lower() in _NO_TIME for time in times)
            spans = [[parse_seconds(time, separator == ",") for time in times]] if is_timed else []
            found.add(cells["video"], cells["sentence"], spans, split=cells.get("split", ""))
    return found


def _refuse_retyped_times(path: Path, rows: list[Row]) -> None:
    """A spreadsheet takes a typed 1:15 for an hour and a quarter, and may save it as 01:15:00."""
    timed = [row for row in rows if row.cells["start"] and row.cells["end"]]
    times = [row.cells[column] for row in timed for column in ("start", "end")]
    if len(timed) >= 3 and all(re.fullmatch(r"\d+:\d\d:00", time) for time in times):
        raise ShowtellError(
            f"{path}, {timed[0].place}: every time ends in :00, like {times[1]}, as when a spreadsheet has "
            "read mm:ss as hours and minutes. Write seconds, or mm:ss in cells formatted as text"
        )


def _charades_sta(path: Path, text: str) -> MomentFile:
    found = MomentFile()
    for place, line in numbered_lines(text):
        with reading(path, place):
            if not (fields := _CHARADES_LINE.fullmatch(line)):
                raise ValueError("expected VIDEO START END##SENTENCE, as in Charades-STA")
            video, start, end, sentence = fields.groups()
            found.add(video, sentence, [(float(start), float(end))])
    return found


def _qvhighlights(path: Path, text: str) -> MomentFile:
    found = MomentFile()
    for place, line in numbered_lines(text):
        with reading(path, place):
            query = json.loads(line)
            if "relevant_windows" not in query:
                raise ValueError("no 'relevant_windows': these are predictions, or queries without answers")
            position = len(found.moments)
            found.add(query["vid"], query["query"], query["relevant_windows"], _duration(query))
            if "qid" in query and len(found.moments) > position:
                found.query_ids[position] = str(query["qid"])
    return found


def _youcook2(path: Path, document: dict[str, Any]) -> MomentFile:
    found = MomentFile()
    with reading(path, "'database'"):
        for name, video in document["database"].items():
            with reading(path, f"video {name!r}"):
                for step in video["annotations"]:
                    found.add(
                        name, step["sentence"], [step["segment"]], _duration(video), video.get("subset", "")
                    )
    return found


def _tacos_or_activitynet(path: Path, document: dict[str, Any]) -> MomentFile:
    found = MomentFile()
    for name, video in document.items():
        with reading(path, f"video {name!r}"):
            if not isinstance(video, dict):
                raise ValueError("expected 'timestamps' and 'sentences', as in TACoS or ActivityNet Captions")
            times, sentences = video["timestamps"], video["sentences"]
            if len(times) != len(sentences):
                raise ValueError(f"{len(times)} timestamps for {len(sentences)} sentences")
            in_frames = "num_frames" in video  # TACoS
            per_second = float(video["fps"]) if in_frames else 1.0
            duration_s = float(video["num_frames"]) / per_second if in_frames else _duration(video)
            for span, sentence in zip(times, sentences, strict=True):
                found.add(name, sentence, [[float(time) / per_second for time in span]], duration_s)
    return found


def _duration(record: dict[str, Any]) -> float | None:
    return None if record.get("duration") is None else float(record["duration"])
