"""Apart from `decode`, so that a worker imports little."""

import io

import numpy as np
from PIL import Image


def to_jpeg(picture: np.ndarray, quality: int) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(picture).save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()
