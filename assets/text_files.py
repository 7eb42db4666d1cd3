from pathlib import Path

import charset_normalizer

from showtell.assets.errors import BadFile


def read_text(path: Path) -> str:
    """A file's text in whichever encoding it was saved, with every line end as a line feed."""
    match = charset_normalizer.from_bytes(path.read_bytes()).best()
    if match is None:
        raise BadFile(f"{path.name}: not text in any known encoding; save it as UTF-8")
    return str(match).replace("\r\n", "\n").replace("\r", "\n")
