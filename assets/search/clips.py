"""Writes moments out as MP4 files."""

import re
import shutil
from collections import deque
from itertools import count
from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory

import ffmpeg

from showtell.assets.errors import BadFile, ShowtellError
from showtell.assets.search.ranking import Moment
from showtell.assets.videos.hdr import TO_LIGHT, tone_map
from showtell.assets.videos.probe import VideoInfo
from showtell.assets.videos.process import ffmpeg_input, run_ffmpeg

BT709 = dict.fromkeys(("color_primaries", "color_trc", "colorspace"), "bt709")
ENCODING = {"vcodec": "libx264", "preset": "veryfast", "pix_fmt": "yuv420p", "movflags": "+faststart"}


def cut(
    source: Path, info: VideoInfo, start_s: float, end_s: float, out: Path, most_side: int | None = None
) -> None:
    """Encodes anew, since a copy could begin only at a key frame."""
    if info.picture.steps:
        raise BadFile("Its timestamps have breaks. Re-encode it.")
    from_s, length_s = max(0, start_s - (info.picture.shift_s or 0)), f"{end_s - start_s:.3f}"
    # Broadcast streams are read from the start: a seek in them may land after the key frame.
    seek = {"ss": f"{from_s:.3f}"}
    is_broadcast = source.suffix.lower() in (".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".vob")
    video = ffmpeg_input(**{} if is_broadcast else seek)
    scale = min(1, most_side / max(info.width, info.height)) if most_side else 1
    width, height = (2 * ceil(side * scale / 2) for side in (info.width, info.height))  # even, as H.264 needs
    picture = video[str(info.picture.index)].filter("scale", width, height).filter("setsar", 1)
    if (transfer := info.picture.transfer) in TO_LIGHT:
        for name, options in tone_map(str(transfer)):
            picture = picture.filter(name, **options)
        picture = picture.filter("scale", out_color_matrix="bt709").filter("setparams", **BT709)
    streams = [picture]
    streams += [video[str(info.audio.index)]] if info.audio else []
    output = ffmpeg.output(*streams, f"file:{out}", t=length_s, **ENCODING, **seek if is_broadcast else {})
    deque(run_ffmpeg(output.global_args("-progress", "pipe:"), source, extra_s=start_s), maxlen=0)


def write_clip(source: Path, info: VideoInfo, moment: Moment, folder: Path, rank: int) -> Path:
    """Under a name that no file has, so that nothing is ever replaced."""
    name = re.sub(r"[^\w.-]", "_", Path(moment.video).stem)[:40]
    stem = f"{rank:02d}-{name}-{moment.start_s:.1f}-{moment.end_s:.1f}"
    paths = (folder / f"{stem}{f'-{n}' if n > 1 else ''}.mp4" for n in count(1))
    with TemporaryDirectory() as scratch:
        try:
            cut(source, info, moment.start_s, moment.end_s, draft := Path(scratch) / "clip.mp4")
        except BadFile as error:
            raise ShowtellError(f"Cannot cut a clip from {moment.video}. {error}") from error
        folder.mkdir(parents=True, exist_ok=True)
        path = next(path for path in paths if not (path.exists() or path.is_symlink()))
        with draft.open("rb") as clip, path.open("xb") as file:
            shutil.copyfileobj(clip, file)
    return path
