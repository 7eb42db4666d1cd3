"""Small generated videos whose pixels say when they appear, and which way is up.

The top half holds the time in milliseconds as 16 black or white bars. The bottom left quarter is red, and the
bottom right one has a colour drawn from the seed. The sound is silence with a beep at each whole second.
"""

import io
import subprocess

import numpy as np
from PIL import Image

BITS = 16
RED = (200, 40, 40)
H264 = ("-c:v", "libx264", "-preset", "veryfast", "-pix_fmt", "yuv420p")
BEEPS = "aevalsrc='0.5*sin(2*PI*1000*t)*lt(mod(t,1),0.1)':s=48000"


def run_ffmpeg(*arguments, stdin=b""):
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, arguments)], input=stdin, check=True)


def draw(time_s, size=(128, 96), seed=0):
    width, height = size
    bits = (round(time_s * 1000) >> np.arange(BITS)) & 1
    picture = np.empty((height, width, 3), np.uint8)
    picture[: height // 2] = 255 * bits[np.arange(width) * BITS // width, None]
    picture[height // 2 :, : width // 2] = RED
    picture[height // 2 :, width // 2 :] = np.random.default_rng(seed).integers(0, 256, 3)
    return picture


def write_video(
    path, seconds=3, *, seed=0, fps=10, size=(128, 96), audio_s=0, start_s=0, codec=None, options=()
):
    """Write a video and return its path. `start_s` is the time that the first picture shows."""
    path.parent.mkdir(parents=True, exist_ok=True)
    frames = b"".join(draw(start_s + n / fps, size, seed).tobytes() for n in range(round(seconds * fps)))
    pictures = ("-f", "rawvideo", "-pix_fmt", "rgb24", "-s", "{}x{}".format(*size), "-r", fps, "-i", "pipe:")
    sound = ("-f", "lavfi", "-i", f"{BEEPS}:d={audio_s}") if audio_s else ()
    if codec is None:
        codec = ("-c:v", "libvpx-vp9", "-pix_fmt", "yuv420p") if path.suffix == ".webm" else H264
    run_ffmpeg(*pictures, *sound, *codec, *options, f"file:{path}", stdin=frames)
    return path


def pixels(picture):
    """A JPEG's bytes, or an array, as an array."""
    return np.asarray(Image.open(io.BytesIO(picture))) if isinstance(picture, bytes) else picture


def read_time(picture):
    """The second that a whole, upright picture shows."""
    picture = pixels(picture)
    height, width, _ = picture.shape
    bars = picture[height // 4, ((np.arange(BITS) + 0.5) * width / BITS).astype(int), 1] > 128
    return int(bars @ (1 << np.arange(BITS))) / 1000


def beep_times(samples, rate=16000):
    """The seconds at which beeps begin."""
    loud = np.flatnonzero(np.abs(samples) > 0.15)
    return (loud[np.diff(loud, prepend=-rate) > rate // 4] / rate).tolist()
