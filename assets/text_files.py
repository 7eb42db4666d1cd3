import re
from pathlib import Path

import chardet

from showtell.assets.errors import BadFile

# YouTube's json3, a wordy format, takes about 1.3 MB for an hour of speech.
MAX_SUBTITLE_BYTES = 64 * 2**20


def read_text(path: Path) -> str:
    """A file's text, in any encoding still in use, with every line end as a line feed."""
    data = path.read_bytes()
    era = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(data, encoding_era=era, max_bytes=len(data) + 1, no_match_encoding=None)
    if found["encoding"] is None:
        raise BadFile(f"{path.name}: not text in a known encoding; save it as UTF-8")
    text = data.decode(found["encoding"], errors="replace")  # a cut file may end inside a character
    return with_line_feeds(text.removeprefix("\ufeff"))


def with_line_feeds(text: str) -> str:
    return re.sub(r"\r?\r\n|\r", "\n", text)  # Windows doubles the CR when CRLF is written as text
