"""Pictures as people have them, made like the frames that COBE is trained on: upright 8-bit sRGB."""

import io
import os
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from showtell.assets.errors import ShowtellError

Picture = Image.Image | str | os.PathLike[str]

# Not all that Pillow knows: it would take an MPEG video for a picture, and run Ghostscript on an EPS file.
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "TIFF", "GIF", "BMP", "PPM", "JPEG2000")
HEIF_BRANDS = (b"ftypheic", b"ftypheix", b"ftypmif1", b"ftypavif")  # not every Pillow reads AVIF


class NotAPicture(ShowtellError):
    """It may be a video."""


def open_picture(picture: Picture) -> Image.Image:
    """As a viewer shows it, with white behind what is transparent. Of an animation, the first picture."""
    if isinstance(picture, Image.Image):
        return picture if picture.mode == "RGB" and not picture.info else as_shown(picture)
    if not isinstance(picture, str | os.PathLike):
        raise ShowtellError("A picture is a path or a PIL image. For an RGB array, use `Image.fromarray`.")
    path = Path(picture)
    if not path.is_file():
        raise ShowtellError(f"{path} is not a file.")
    Image.init()
    formats = [name for name in FORMATS if name in Image.OPEN]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # cameras make such pictures
            with Image.open(path, formats=formats) as stored:
                return as_shown(stored)
    except UnidentifiedImageError as error:
        with path.open("rb") as file:
            if file.read(12)[4:] in HEIF_BRANDS:
                raise ShowtellError(f"{path} is HEIC or AVIF. Save it as JPEG or PNG.") from error
        raise NotAPicture(f"{path} is not a picture in one of {', '.join(formats)}.") from error
    except Image.DecompressionBombError as error:
        raise ShowtellError(f"{path} is too large. {error}") from error
    except (OSError, ValueError, SyntaxError) as error:  # Pillow raises all three for a damaged file
        raise ShowtellError(f"Cannot read the picture {path}: {error}") from error


def as_shown(stored: Image.Image) -> Image.Image:
    picture = in_eight_bits(ImageOps.exif_transpose(stored))
    alpha = None
    if picture.has_transparency_data:
        picture = picture.convert("RGBA")
        alpha = picture.getchannel("A")
    if profile := stored.info.get("icc_profile"):
        with suppress(ImageCms.PyCMSError):  # viewers ignore a damaged profile too
            srgb = ImageCms.createProfile("sRGB")
            picture = (
                ImageCms.profileToProfile(picture, io.BytesIO(profile), srgb, outputMode="RGB") or picture
            )
    picture = picture if picture.mode == "RGB" else picture.convert("RGB")
    picture = Image.composite(picture, Image.new("RGB", picture.size, "white"), alpha) if alpha else picture
    picture.info = {}  # so that nothing is applied twice
    return picture


def in_eight_bits(picture: Image.Image) -> Image.Image:
    """Pillow scales deep colour down as it reads, but would clip deep grey to white."""
    if picture.mode != "F" and not picture.mode.startswith("I"):
        return picture
    values = np.nan_to_num(np.asarray(picture, np.float32))
    white = (
        65535
        if picture.mode.startswith("I;16")
        else next((top for top in (1, 255, 65535) if values.max() <= top), values.max())
    )
    return Image.fromarray((values.clip(0) * (255 / white)).round().astype(np.uint8))
