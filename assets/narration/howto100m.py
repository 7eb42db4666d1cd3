"""HowTo100M's captions: a csv for each video, or one caption.json for the whole corpus."""

import csv
import io
import json
import re
from pathlib import Path
from typing import Any

from showtell.assets.annotations.tables import cell_reader
from showtell.assets.errors import BadFile
from showtell.assets.narration.cues import Cue, checked_cue, one_at_a_time, spoken_words
from showtell.assets.narration.srt_vtt import clock_seconds
from showtell.assets.narration.transcript import Word
from showtell.assets.source_files import reading
from showtell.assets.store.keys import digest

COLUMNS = ("start", "end", "text")
_TIME = re.compile(r"([0-9]+:){0,2}[0-9]+([.,][0-9]+)?([eE][-+]?\d+)?")


class CaptionFile:
    """`{video id: {"start": [...], "end": [...], "text": [...]}}`. A faulty entry costs its video only."""

    def __init__(self, path: Path) -> None:
        self._name = path.name
        try:
            with reading(path):
                self._entries = json.loads(path.read_bytes())
        except (ValueError, RecursionError) as error:
            raise BadFile(f"{path.name}: not valid JSON: {error}") from error
        if not isinstance(self._entries, dict):
            raise BadFile(f"{path.name}: not HowTo100M captions, which are an object keyed by video id")
        self.video_ids = self._entries.keys()

    def words(self, video_id: str) -> list[Word]:
        try:
            return parse_entry(self._entries[video_id])
        except BadFile as error:
            raise BadFile(f"{self._name}, video {video_id}: {error}") from error

    def fingerprint(self, video_id: str) -> str:
        return digest(self._entries[video_id])


def parse_entry(entry: Any) -> list[Word]:
    if not isinstance(entry, dict) or not all(isinstance(entry.get(name), list) for name in COLUMNS):
        raise BadFile("expected three lists named start, end and text")
    starts, ends, texts = (entry[name] for name in COLUMNS)
    if not len(starts) == len(ends) == len(texts):
        raise BadFile(f"there are {len(starts)} starts, {len(ends)} ends and {len(texts)} texts")
    cues = [
        _cue(str(start), str(end), str(text), f"caption {number}")
        for number, (start, end, text) in enumerate(zip(starts, ends, texts, strict=True), 1)
        if text is not None and text == text  # pandas writes an empty text as NaN
    ]
    return spoken_words([[cue] for cue in one_at_a_time(cues)])


def parse_csv(text: str) -> list[Word]:
    """Columns are found by name, under any title rows, with the separators that spreadsheets use."""
    if not text.strip():
        return []
    lines = io.StringIO(text).readlines()
    header_line, separator, header = _find_header(lines)
    columns = [header.index(name) for name in COLUMNS]
    reader = cell_reader(lines[header_line:], separator)
    cues = []
    try:
        for row in reader:
            if not any(cell.strip() for cell in row):
                continue
            place = f"line {header_line + reader.line_num}"
            if columns[-1] == len(header) - 1:  # a last column of text may be absent, or have unquoted commas
                row = [*row[: columns[-1]], f"{separator} ".join(row[columns[-1] :])]
            if len(row) <= max(columns) or any(row[len(header) :]):
                raise BadFile(f"{place}: the row does not have the header's {len(header)} columns")
            start, end, caption = (row[column] for column in columns)
            cues.append(_cue(start, end, caption, place))
    except csv.Error as error:
        raise BadFile(f"line {header_line + reader.line_num}: {error}; check the quotes") from error
    return spoken_words([[cue] for cue in one_at_a_time(cues)])


def _find_header(lines: list[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:20], 1):
        for separator in ",;\t|":
            header = [cell.strip().strip('"').strip().lower() for cell in line.split(separator)]
            if set(COLUMNS) <= set(header):
                return number, separator, header
    raise BadFile("line 1: not a table of captions: no header names the columns start, end and text")


def _cue(start: str, end: str, text: str, place: str) -> Cue:
    for value in (start, end):
        if not _TIME.fullmatch(value.strip()):
            raise BadFile(f"{place}: {value[:40]!r} is not a time; write seconds, such as 62.5, or 1:02.5")
    return checked_cue(text, clock_seconds(start), clock_seconds(end), place)
