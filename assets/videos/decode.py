"""Frames, clips, audio and subtitles of a probed video, all on the player's clock.

The generators stream, so memory does not grow with the video's length. Any of them may raise `BadFile`
after it has yielded, and what it yielded should then be dropped.
"""

from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from showtell.assets.errors import BadFile
from showtell.assets.text_files import MAX_SUBTITLE_BYTES
from showtell.assets.videos.blame import checks_blame, stream_checks_blame
from showtell.assets.videos.breaks import step_at
from showtell.assets.videos.jpeg import to_jpeg
from showtell.assets.videos.pictures import Output, pictures_at_rate, pictures_at_times
from showtell.assets.videos.probe import SubtitleStream, VideoInfo
from showtell.assets.videos.process import ffmpeg_input, records, run_ffmpeg

CLIP_FRAMES = 16


@dataclass(frozen=True)
class Clip:
    start_s: float
    end_s: float  # never past the video's end
    pixels: np.ndarray  # uint8, 16 x side x side x 3, RGB


def jpeg_frames(path: Path, info: VideoInfo, quality: int = 90, threads: int = 1) -> Iterator[bytes]:
    """Item t is the picture on screen at second t, for every whole t before the video's end."""
    return pictures_at_rate(path, info, 1, _jpegs(info, quality, threads))


def jpeg_frames_at(
    path: Path, info: VideoInfo, times_s: Sequence[float], quality: int = 90
) -> Iterator[bytes]:
    """The picture on screen at each of the ascending times; outside the video, the first or the last."""
    return pictures_at_times(path, info, times_s, _jpegs(info, quality))


def clips(
    path: Path, info: VideoInfo, fps: float, side: int, stride: int, device: str = "cpu", threads: int = 1
) -> Iterator[Clip]:
    """Centre crops of 16 frames at `fps`, one every `stride` frames, until one reaches the video's end.

    With a CUDA `device`, some of the calls in progress are decoded by NVDEC.
    """
    scale = side * 128 / 112 / min(info.width, info.height)  # C3D crops 112 pixels from 128
    size = round(info.width * scale), round(info.height * scale)
    output = Output(size, np.ascontiguousarray, (side, side), threads, device)
    with closing(pictures_at_rate(path, info, fps, output)) as crops:
        for first, frames in windows(crops, stride):
            yield Clip(first / fps, min((first + CLIP_FRAMES) / fps, info.duration_s), np.stack(frames))


def windows(frames: Iterable[np.ndarray], stride: int) -> Iterator[tuple[int, list[np.ndarray]]]:
    """Runs of 16 frames, each with the number of its first. The last frame pads the run at the tail."""
    recent: deque[np.ndarray] = deque(maxlen=CLIP_FRAMES)
    first = covered = seen = 0
    for seen, frame in enumerate(frames, 1):
        recent.append(frame)
        if seen == first + CLIP_FRAMES:
            yield first, list(recent)
            first, covered = first + stride, seen
    if seen > max(first, covered):
        tail = list(recent)[first - seen :]
        yield first, tail + tail[-1:] * (CLIP_FRAMES - len(tail))


@stream_checks_blame
def audio_samples(path: Path, info: VideoInfo, rate: int = 16000) -> Generator[np.ndarray]:
    """Blocks of float32 mono, with sample n at second n/rate. A late start and gaps become silence."""
    if info.audio is None:
        return
    shift_s = info.audio.shift_s
    # ffmpeg rebuilds the filters when the rate or the channels change. The new ones must carry on
    # from where they begin, and not fill with silence from zero again.
    rebuilt = f"gt(STARTT+{shift_s},{info.audio.start_s + 0.5})"
    step, first_step = (step_at(f"{time}+{shift_s}", info.audio.steps) for time in ("T", "STARTT"))
    output = (
        ffmpeg_input()[str(info.audio.index)]
        .filter("asetpts", f"PTS+({step}+if({rebuilt},-STARTT-({first_step}),{shift_s}))/TB")
        # rematrix_maxval keeps the mix of several channels within -1 to 1.
        .filter("aresample", rate, first_pts=0, min_hard_comp=0.02, rematrix_maxval=1, **{"async": 1})
        .output("pipe:", format="f32le", ac=1)
    )
    samples = 0
    with closing(records(run_ffmpeg(output, path), 4 * 10 * rate)) as blocks:
        for block in blocks:
            samples += len(block) // 4
            yield np.frombuffer(block, "<f4", len(block) // 4).copy()
    # Filters rebuilt right at a break cannot know how much silence is due before it.
    if info.audio.steps and abs(samples / rate - info.audio.end_s) > 0.5:
        raise BadFile("The sound cannot be kept in step across a break in the timestamps. Re-encode it.")


@checks_blame
def subtitle_text(path: Path, info: VideoInfo, stream: SubtitleStream) -> str:
    """One of `info.subtitle_streams`, as SRT."""
    output = ffmpeg_input(itsoffset=f"{stream.shift_s:.6f}")[str(stream.index)].output("pipe:", format="srt")
    output = output.global_args("-xerror")  # or a cue that cannot be decoded is dropped
    text = bytearray()
    # Between two cues ffmpeg may have to read through the whole video in silence.
    with closing(run_ffmpeg(output, path, extra_s=info.duration_s / 10)) as chunks:
        for chunk in chunks:
            text += chunk
            if len(text) > MAX_SUBTITLE_BYTES:
                raise BadFile(
                    f"The subtitles are over the limit of {MAX_SUBTITLE_BYTES >> 20} MiB. Remove them."
                )
    return text.decode(errors="replace")


def _jpegs(info: VideoInfo, quality: int, threads: int = 1) -> Output[bytes]:
    return Output((info.width, info.height), partial(to_jpeg, quality=quality), threads=threads)
