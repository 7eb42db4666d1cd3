"""The picture files that an annotation file names."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image, ImageOps

from showtell.assets.annotations.box_file import BoxedFrame
from showtell.assets.errors import ShowtellError

PICTURES = "images"  # their folder, beside the annotation file
SHAPE_TOLERANCE = 0.02


def picture_file(folder: Path, frame: BoxedFrame) -> Path:
    if not frame.image:
        raise ShowtellError("An annotated image has neither a `file_name`, nor a `video` and `time_s`.")
    if not (path := folder / frame.image).is_file():
        raise ShowtellError(f"The annotations name the picture {frame.image}, which is not in {folder}.")
    return path


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as stored:
            yield stored
    except OSError as error:
        raise ShowtellError(f"Cannot read the picture {path}: {error}") from error


def stored_size(path: Path) -> tuple[int, int]:
    """Decodes nothing."""
    with opened(path) as stored:
        return stored.size


def read_picture(path: Path, frame: BoxedFrame) -> Image.Image:
    """In the pixels that the frame's boxes are measured in."""
    with opened(path) as stored:
        # Labelling tools differ on whether they obey a camera's orientation tag. The size tells.
        upright = frame.size and not _has_shape(stored, frame)
        picture = (ImageOps.exif_transpose(stored) if upright else stored).convert("RGB")
    if not frame.size:
        return picture
    width, height = frame.size
    if not _has_shape(picture, frame):
        raise ShowtellError(
            f"{path} is {picture.width} x {picture.height}, and its boxes are for {width} x {height}."
        )
    return picture.resize((width, height or round(picture.height * width / picture.width)))


def _has_shape(picture: Image.Image, frame: BoxedFrame) -> bool:
    width, height = frame.size or picture.size
    return not height or abs(picture.width / picture.height * height / width - 1) <= SHAPE_TOLERANCE
