import io
import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms

from showtell.assets.errors import ShowtellError
from showtell.assets.objects.picture_files import NotAPicture, open_picture
from tests.footage import draw

SHOWN = Image.fromarray(draw(0))
GREY = SHOWN.convert("L")


def distance(picture, wanted):
    assert picture.mode == "RGB" and picture.size == wanted.size
    return np.abs(np.float32(picture) - np.float32(wanted.convert("RGB"))).mean()


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
def test_a_cameras_orientation_is_obeyed_once(tmp_path, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    SHOWN.transpose(Image.Transpose.ROTATE_90).save(path := tmp_path / f"a.{suffix}", exif=exif)
    assert distance(open_picture(path), SHOWN) < 3
    assert distance(open_picture(open_picture(Image.open(path))), SHOWN) < 3


@pytest.mark.parametrize(
    ("stored", "name", "wanted"),
    [
        (SHOWN.convert("CMYK"), "a.jpg", SHOWN),
        (SHOWN.quantize(), "a.gif", SHOWN),
        (GREY, "a.bmp", GREY),
        (Image.fromarray(np.uint16(GREY) * 257), "a.png", GREY),
        (Image.fromarray(np.uint16(GREY) * 257), "a.pgm", GREY),
        (Image.fromarray(np.float32(GREY) / 255), "a.tif", GREY),
    ],
)
def test_any_depth_and_colour_model_looks_the_same(tmp_path, stored, name, wanted):
    stored.save(tmp_path / name)
    assert distance(open_picture(str(tmp_path / name)), wanted) < 3


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_what_is_transparent_is_white(tmp_path, mode):
    stored = Image.new("RGBA", (2, 1), (0, 0, 0, 255))
    stored.putpixel((1, 0), (0, 0, 0, 0))
    stored.convert(mode).save(tmp_path / "a.png")
    assert np.asarray(open_picture(tmp_path / "a.png")).tolist() == [[[0] * 3, [255] * 3]]


def test_a_colour_profile_is_applied_and_a_damaged_one_is_ignored(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"????").replace(b"bXYZ", b"rXYZ").replace(b"????", b"bXYZ")
    blue_first = Image.fromarray(np.asarray(SHOWN)[..., ::-1])
    for stored, given in ((blue_first, swapped), (SHOWN, b"damaged")):
        stored.save(tmp_path / "a.png", icc_profile=given)
        assert distance(open_picture(tmp_path / "a.png"), SHOWN) < 1


def test_bad_files_are_refused_by_their_cause(tmp_path):
    SHOWN.save(stored := io.BytesIO(), "PNG")
    png = stored.getvalue()
    header = b"IHDR" + struct.pack(">II", 20_000, 20_000) + png[24:29]
    huge = png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
    for data, cause in {huge: "too large", png[:-150]: "truncated", b"\0\0\0\x18ftypheic": "HEIC"}.items():
        (tmp_path / "a").write_bytes(data)
        with pytest.raises(ShowtellError, match=cause):
            open_picture(tmp_path / "a")
    (tmp_path / "a").write_text("%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n")
    with pytest.raises(NotAPicture):
        open_picture(tmp_path / "a")
    with pytest.raises(ShowtellError, match="not a file"):
        open_picture(tmp_path)
