"""A video's frames, as an uncompressed zip of `<second, 6 digits>.jpg`."""

import io
import zipfile
from collections.abc import Iterable, Iterator

from PIL import Image

from showtell.assets.store.folder import Folder

ARCHIVE = "frames.zip"


def frame_name(second: int) -> str:
    return f"{second:06d}.jpg"


def write_frames(result: Folder, jpegs: Iterable[bytes]) -> int:
    with result.create(ARCHIVE) as file, zipfile.ZipFile(file, "w") as archive:
        for second, jpeg in enumerate(jpegs):
            archive.writestr(zipfile.ZipInfo(frame_name(second)), jpeg)  # undated, so always the same bytes
        return len(archive.filelist)


def read_jpegs(result: Folder, seconds: Iterable[int]) -> Iterator[bytes]:
    with result.open(ARCHIVE) as file, zipfile.ZipFile(file) as archive:
        yield from (archive.read(frame_name(second)) for second in seconds)


def read_pictures(result: Folder, seconds: Iterable[int]) -> Iterator[Image.Image]:
    return (Image.open(io.BytesIO(jpeg)).convert("RGB") for jpeg in read_jpegs(result, seconds))
