"""The one place where pictures are chosen by time and stood upright. Frames and clips both come from here.

Three ways give the same pictures, and each takes over where the one before declines: ffmpeg with NVDEC,
`sparse` in a worker, and ffmpeg on the cores. The last takes any file, and alone may call one bad.

For ffmpeg the wanted times are numbered 0, 1, 2, ... and called slots. Each decoded picture is stamped with
the first slot that it can fill: the number of wanted times before it appears. `fps=1` then gives each slot
the last picture stamped up to it, which is the one on screen.
"""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import islice, repeat
from pathlib import Path
from typing import Any

import numpy as np
from ffmpeg.nodes import FilterableStream

from showtell.assets.errors import BadFile
from showtell.assets.videos import nvdec
from showtell.assets.videos.blame import stream_checks_blame
from showtell.assets.videos.breaks import step_at
from showtell.assets.videos.hdr import TO_LIGHT, tone_map
from showtell.assets.videos.probe import VideoInfo
from showtell.assets.videos.process import REMEDY, Filter, ffmpeg_input, records, run_ffmpeg
from showtell.assets.videos.worker import Declined, in_worker

# Matroska rounds times to the millisecond, so a picture may be stamped half of one late.
SLACK_S = 0.0006
# Between times that are far apart a picture is fetched this often and dropped, to tell work from a hang.
HEARTBEAT_S = 5
# The times go into one argument, at most 38 bytes each, and Linux allows it 128 KiB.
TIMES_PER_RUN = 3000

Size = tuple[int, int]  # width, height
Pictures = Generator[np.ndarray]  # uint8, height x width x 3, RGB


@dataclass(frozen=True)
class Output[Item]:
    """What to make of each upright picture, and with what."""

    size: Size
    finish: Callable[[np.ndarray], Item]  # may run in a worker, so it must pickle
    crop: Size | None = None  # of the centre, after scaling to `size`
    threads: int = 1  # more make one video sooner, and cost more in all
    device: str = "cpu"


def count_times(duration_s: float, fps: float) -> int:
    """How many of the times 0, 1/fps, 2/fps, ... lie inside the video."""
    return max(1, int(np.ceil((duration_s - SLACK_S) * fps)))


def pictures_at_rate[Item](path: Path, info: VideoInfo, fps: float, output: Output[Item]) -> Generator[Item]:
    """The picture on screen at each of 0, 1/fps, 2/fps, ... inside the video."""
    count, needed = count_times(info.duration_s, fps), count_times(info.picture.last_s - 1, fps)

    def by_ffmpeg(**options: Any) -> Pictures:
        return _decode(path, info, f"ceil(ld(0)*{fps})", count, needed, output, **options)

    return _by_the_fastest_way(path, info, np.arange(count) / fps, output, by_ffmpeg)


def pictures_at_times[Item](
    path: Path, info: VideoInfo, times_s: Sequence[float], output: Output[Item]
) -> Generator[Item]:
    """The picture on screen at each of the ascending times; outside the video, the first or the last."""
    if list(times_s) != sorted(times_s):
        raise ValueError("The times must be in ascending order.")
    inside_s = [min(max(time_s, 0), info.duration_s) for time_s in times_s]

    def by_ffmpeg(**options: Any) -> Pictures:
        for first in range(0, len(inside_s), TIMES_PER_RUN):
            batch = inside_s[first : first + TIMES_PER_RUN]
            beats = range(0, int(batch[-1]) + 1, HEARTBEAT_S)
            slots = sorted([(time_s, True) for time_s in batch] + [(time_s, False) for time_s in beats])
            slot = f"{_count_before(batch, 0, len(batch))}+max(ceil(ld(0)/{HEARTBEAT_S}),0)"
            needed = sum(time_s < info.picture.last_s - 1 for time_s, _ in slots)
            with closing(_decode(path, info, slot, len(slots), needed, output, **options)) as pictures:
                yield from (picture for picture, (_, wanted) in zip(pictures, slots, strict=True) if wanted)

    if inside_s:
        yield from _by_the_fastest_way(path, info, np.array(inside_s), output, by_ffmpeg)


@stream_checks_blame
def _by_the_fastest_way[Item](
    path: Path, info: VideoInfo, times_s: np.ndarray, output: Output[Item], by_ffmpeg: Callable[..., Pictures]
) -> Generator[Item]:
    given = 0

    def counted(items: Iterator[Item]) -> Iterator[Item]:
        nonlocal given
        for item in items:
            given += 1
            yield item

    with (
        suppress(Declined),
        nvdec.session(output.device, info) as options,
        closing(by_ffmpeg(**options)) as pictures,
    ):
        yield from counted(map(output.finish, pictures))
        return
    with suppress(Declined), closing(_sparse(path, info, times_s[given:], output)) as items:
        yield from counted(items)
        return
    with closing(by_ffmpeg()) as pictures:
        yield from map(output.finish, islice(pictures, given, None))


def _sparse[Item](path: Path, info: VideoInfo, times_s: np.ndarray, output: Output[Item]) -> Generator[Item]:
    from showtell.assets.videos.sparse import Source, sparse_pictures  # PyAV is slow to import

    picture = info.picture
    if picture.steps:
        raise Declined
    stored = picture.stored_width, picture.stored_height
    source = Source(picture.index, stored, picture.start_s, picture.last_s)
    # The ffmpeg program gives each picture the shape that the container states, and PyAV does not.
    filters = [("setdar", {"dar": _stored_aspect(info), "max": 10_000}), *_upright_rgb(info, output)]
    return in_worker(sparse_pictures, path, source, times_s + SLACK_S, filters, output.finish, output.threads)


def _count_before(times_s: Sequence[float], low: int, high: int) -> str:
    """A binary search for `ld(0)`, written out as an ffmpeg expression."""
    if low == high:
        return str(low)
    middle = (low + high) // 2
    earlier, later = _count_before(times_s, low, middle), _count_before(times_s, middle + 1, high)
    return f"if(lte(ld(0),{times_s[middle]:.4f}),{earlier},{later})"


def _decode(
    path: Path, info: VideoInfo, slot: str, count: int, needed: int, output: Output[Any], **options: Any
) -> Pictures:
    """Fill `count` slots. The file must have pictures for `needed` of them; its last one fills the rest.

    `slot` is an ffmpeg expression of `ld(0)`, the time at which a picture appears.
    """
    # Rebuilding the filters at a change of size would make them forget the slots already filled.
    stream = ffmpeg_input(noautorotate=None, reinit_filter=0, **options)[str(info.picture.index)]
    if info.picture.deinterlace:
        stream = _deinterlace(stream, info)
    stream = _fill_slots(stream, info, slot, count)
    for name, given in _upright_rgb(info, output):
        stream = stream.filter(name, **given)
    command = stream.output("pipe:", format="rawvideo", fps_mode="passthrough", vframes=count)
    width, height = output.crop or output.size
    filled, picture = 0, None
    with closing(records(run_ffmpeg(command, path), width * height * 3)) as frames:
        for frame in frames:
            if len(frame) == width * height * 3:
                picture = np.frombuffer(frame, np.uint8).reshape(height, width, 3)
                filled += 1
                yield picture
    if picture is None or filled < needed:
        raise BadFile(f"The file is damaged: its pictures stop before its end. {REMEDY}")
    yield from repeat(picture, count - filled)


def _deinterlace(stream: FilterableStream, info: VideoInfo) -> FilterableStream:
    # yadif needs one size throughout. Both filters pass ordinary pictures on untouched.
    stream = stream.filter("scale", info.picture.stored_width, info.picture.stored_height, interl=-1)
    return stream.filter("yadif", deint="interlaced")


def _fill_slots(stream: FilterableStream, info: VideoInfo, slot: str, count: int) -> FilterableStream:
    picture = info.picture
    time = f"T-STARTT+{picture.start_s}" if picture.shift_s is None else f"T+{picture.shift_s}"
    set_time = f"st(0,{time});st(0,ld(0)+{step_at('ld(0)', picture.steps)}-{SLACK_S})"
    # The quarter is rounded off each picture but rounds the stream's end up, so the last picture gets a slot.
    stamp = f"{set_time};(clip({slot},0,{count})+0.25)/TB"
    stream = stream.filter("settb", "AVTB").filter("setpts", stamp)
    return stream.filter("fps", fps=1, start_time=0, eof_action="pass")


def _stored_aspect(info: VideoInfo) -> float:
    return info.height / info.width if info.picture.transpose else info.width / info.height


def _upright_rgb(info: VideoInfo, output: Output[Any]) -> list[Filter]:
    picture = info.picture
    width, height = output.size[::-1] if picture.transpose else output.size
    # A part of the video with another shape gets black bars, as in a player. 2% allows for rounded sizes.
    fit = f"st(0,dar/{_stored_aspect(info)});st(0,if(between(ld(0),0.98,1.02),1,ld(0)))"
    fitted = {"w": f"{fit};round({width}*min(ld(0),1))", "h": f"{fit};round({height}/max(ld(0),1))"}
    filters: list[Filter] = [
        ("scale", fitted | {"eval": "frame", "flags": "bicubic+accurate_rnd+full_chroma_int"})
    ]
    if picture.transfer in TO_LIGHT:
        filters += [*tone_map(picture.transfer), ("format", {"pix_fmts": "rgb24"})]
    else:  # the same values as rgb24 in a third of the time, as only planes are written with SIMD
        filters.append(("format", {"pix_fmts": "gbrp"}))
    filters.append(("pad", {"w": width, "h": height, "x": -1, "y": -1, "eval": "frame"}))
    if picture.transpose:
        filters.append(("transpose", {"dir": "cclock_flip"}))
    filters += [(name, {}) for name, due in (("hflip", picture.flip_x), ("vflip", picture.flip_y)) if due]
    if output.crop:
        left, top = ((whole - part) // 2 for whole, part in zip(output.size, output.crop, strict=True))
        filters.append(("crop", {"w": output.crop[0], "h": output.crop[1], "x": left, "y": top}))
    return [*filters, ("format", {"pix_fmts": "rgb24"})]
