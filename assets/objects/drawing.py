"""Detections drawn on a picture or a video."""

import io
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import ffmpeg
from PIL import Image

from showtell.assets.errors import BadFile, ShowtellError
from showtell.assets.objects.finder import Detection
from showtell.assets.objects.picture_files import NotAPicture, open_picture
from showtell.assets.progress import track
from showtell.assets.search.clips import ENCODING
from showtell.assets.sheets import FOUND_COLOUR, draw_boxes
from showtell.assets.videos.decode import audio_samples
from showtell.assets.videos.jpeg import to_jpeg
from showtell.assets.videos.pictures import Output, count_times, pictures_at_rate
from showtell.assets.videos.probe import VideoInfo, probe

LEAST_SIDE, MOST_SIDE = 640, 1920  # of a drawing's longer side: labels stay legible, and files small
SOUND_RATE = 44_100


def picture_or_video(path: Path) -> Image.Image | VideoInfo:
    """By its content, whatever its name."""
    try:
        return open_picture(path)
    except NotAPicture:
        try:
            return probe(path)
        except BadFile as error:
            raise ShowtellError(f"{path} is neither a picture nor a usable video. {error}") from error


def frames_as_trained(path: Path, info: VideoInfo, fps: float, quality: int) -> Iterator[Image.Image]:
    """At 0, 1/fps, 2/fps, ..., each through JPEG as the stored frames are."""
    output = Output((info.width, info.height), partial(to_jpeg, quality=quality))
    with closing(pictures_at_rate(path, info, fps, output)) as jpegs:
        for jpeg in track(jpegs, "pictures", count_times(info.duration_s, fps)):
            yield Image.open(io.BytesIO(jpeg))


def drawn_size(width: int, height: int) -> tuple[int, int]:
    """Even, as H.264 needs."""
    scale = min(max(width, height, LEAST_SIDE), MOST_SIDE) / max(width, height)
    return 2 * max(1, round(width * scale / 2)), 2 * max(1, round(height * scale / 2))


def draw_detections(picture: Image.Image, found: Sequence[Detection]) -> Image.Image:
    drawn = picture.resize(drawn_size(*picture.size), reducing_gap=3)
    # The surest last, so that no other label covers its own.
    boxes = [(each.box, f"{each.labels[0]} {each.labels[0].score:.2f}") for each in reversed(found)]
    draw_boxes(drawn, boxes, max(drawn.size) / max(picture.size), FOUND_COLOUR, max(drawn.size) // 40)
    return drawn


@contextmanager
def new_file(path: Path) -> Iterator[None]:
    """Claims a name that no file has, so that none is ever replaced. A failure leaves nothing behind."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        raise ShowtellError(f"{path} exists, and is never replaced. Name a new file.") from None
    try:
        yield
    except BaseException:
        path.unlink()
        raise


def write_video(out: Path, drawn: Iterable[Image.Image], fps: float, source: Path, info: VideoInfo) -> None:
    """An MP4 of pictures of `drawn_size`, with the source's sound in mono. `out` is overwritten."""
    width, height = drawn_size(info.width, info.height)
    streams = [
        ffmpeg.input("pipe:", format="rawvideo", pix_fmt="rgb24", s=f"{width}x{height}", framerate=fps)
    ]
    with TemporaryDirectory() as scratch, TemporaryFile() as log:
        if info.has_audio:
            # Not from the source itself, whose timestamps need not be the player's clock.
            with (sound := Path(scratch) / "sound").open("wb") as file:
                file.writelines(block.tobytes() for block in audio_samples(source, info, SOUND_RATE))
            streams.append(ffmpeg.input(f"file:{sound}", format="f32le", ar=SOUND_RATE))
        command = ffmpeg.output(*streams, "<out>", format="mp4", **ENCODING).compile(
            ["ffmpeg", "-v", "error", "-y"]
        )
        # Put in afterwards, since ffmpeg-python cannot hold a name that is not UTF-8.
        command = [f"file:{out}" if word == "<out>" else word for word in command]
        encoder = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=log)
        assert encoder.stdin
        try:
            for picture in drawn:
                try:
                    encoder.stdin.write(picture.tobytes())
                except BrokenPipeError:  # ffmpeg has stopped, and says why below
                    break
        finally:
            encoder.communicate()
        if encoder.returncode:
            log.seek(0)
            raise ShowtellError(
                f"ffmpeg could not write {out}: {log.read().decode(errors='replace').strip()}"
            )
