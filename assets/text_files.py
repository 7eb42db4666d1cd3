from pathlib import Path

import charset_normalizer

from showtell.assets.errors import BadFile

# Left to choose among every code page, the library reads Windows' "jalapeño" as "jalapeńo".
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be", "cp1252"]


def read_text(path: Path) -> str:
    """A file's text with every line end as a line feed."""
    match = charset_normalizer.from_bytes(path.read_bytes(), cp_isolation=ENCODINGS).best()
    if match is None:
        raise BadFile(f"{path.name}: not Unicode or Windows-1252 text; save it as UTF-8")
    return str(match).replace("\r\n", "\n").replace("\r", "\n")
