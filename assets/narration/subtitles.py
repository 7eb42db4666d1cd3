"""Reads a subtitle file of any supported format. Its content decides which, as suffixes are often wrong."""

import json
import re
from pathlib import Path

from showtell.assets.errors import BadFile
from showtell.assets.narration.ass import parse_ass
from showtell.assets.narration.howto100m import parse_csv, parse_entry
from showtell.assets.narration.json3 import parse_json3
from showtell.assets.narration.sidecars import GENERIC
from showtell.assets.narration.srt_vtt import parse_srt_or_vtt
from showtell.assets.narration.transcript import Word
from showtell.assets.narration.whisper_json import parse_whisper, parse_whisper_cpp
from showtell.assets.source_files import reading
from showtell.assets.text_files import MAX_SUBTITLE_BYTES, read_text, with_line_feeds

_JSON = re.compile(r'\s*(\[\s*)?\{\s*["}]|\s*\[\s*\]\s*$')
_ASS = re.compile(r"^[ \t]*\[(Script Info|Events)\]", re.MULTILINE | re.IGNORECASE)


def read_subtitles(path: Path) -> list[Word]:
    """The spoken words in time order. Raises BadFile with the file's name, the line and the cause."""
    with reading(path):
        size = path.stat().st_size
        if size > MAX_SUBTITLE_BYTES:
            raise BadFile(
                f"{path.name}: {size / 2**20:.1f} MiB is over the limit of "
                f"{MAX_SUBTITLE_BYTES // 2**20} MiB for one video's subtitles"
            )
        text, suffix = read_text(path), path.suffix[1:].lower()
    try:
        return parse_csv(text) if suffix == "csv" else parse_subtitles(text)
    except BadFile as error:
        advice = "; if it is not this video's narration, rename or move it" if suffix in GENERIC else ""
        raise BadFile(f"{path.name}: {error}{advice}") from error


def parse_subtitles(text: str) -> list[Word]:
    """The spoken words in SRT, WebVTT, ASS or one of the JSON formats."""
    text = with_line_feeds(text).replace("\ufeff", "")
    if _JSON.match(text):
        return _parse_json(text)
    if _ASS.search(text):
        return parse_ass(text)
    return parse_srt_or_vtt(text)


def _parse_json(text: str) -> list[Word]:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:  # the message has the line and column
        raise BadFile(f"not valid JSON: {error}") from error
    match document:
        case {"events": list(events)}:
            return parse_json3(events)
        case {"segments": list(segments)} | list(segments):
            return parse_whisper(segments)
        case {"transcription": list(entries)}:
            return parse_whisper_cpp(entries)
        case {"start": _, "text": _}:
            return parse_entry(document)
        case dict() if len(document) == 1:
            [entry] = document.values()
            if isinstance(entry, dict) and "text" in entry:
                return parse_entry(entry)
    raise BadFile("this JSON is not a timed transcript from Whisper, YouTube (json3) or HowTo100M")
