"""Decide whether a file is a usable video, and work out its clock and its upright size."""

import struct
from fractions import Fraction
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from showtell.assets.errors import BadFile, ShowtellError
from showtell.assets.source_files import read_through
from showtell.assets.videos.blame import checks_blame
from showtell.assets.videos.breaks import AUDIO_PADDING_S, AUDIO_RUN_UP_S, Steps, close_breaks
from showtell.assets.videos.packets import Track, read_packets
from showtell.assets.videos.process import PLAYLIST, REMEDY, TRUNCATED

MAX_SIDE = 8192
MIN_SIDE = 8
MAX_DURATION_S = 24 * 3600
LARGE_FILE_BYTES = 16 * 2**20  # from here on, a look at the header alone is worth its extra launch

# In these the timestamps may break, and ffmpeg counts from the start of the stream that it reads.
BROADCAST_FORMATS = {"mpeg", "mpegts", "ogg"}
TEXT_SUBTITLES = {"ass", "mov_text", "ssa", "subrip", "text", "webvtt"}
ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")

Stream = dict[str, Any]  # as ffprobe gives it


class SubtitleStream(BaseModel, frozen=True):
    index: int
    codec: str
    language: str | None  # as tagged: usually ISO 639-2, such as "eng"
    forced: bool
    default: bool = False
    shift_s: float = 0.0  # added to ffmpeg's times to give the player's


class AudioStream(BaseModel, frozen=True):
    index: int
    start_s: float
    shift_s: float
    steps: Steps = ()  # applied after the shift
    end_s: float = 0.0


class PictureStream(BaseModel, frozen=True):
    index: int
    codec: str
    stored_width: int
    stored_height: int
    transfer: str | None  # ffmpeg's name for the transfer curve, which tells HDR
    deinterlace: bool  # whether to look for interlaced pictures
    transpose: bool  # transpose, then flip: the eight ways to stand a picture upright
    flip_x: bool
    flip_y: bool
    start_s: float
    last_s: float  # when the last picture appears
    shift_s: float | None  # None where only the start is known, and times count from the first picture
    steps: Steps = ()  # applied after the shift


class VideoInfo(BaseModel, frozen=True):
    """Times are on the player's clock. The size is that of the upright picture with square pixels."""

    duration_s: float
    width: int
    height: int
    picture: PictureStream
    audio: AudioStream | None
    subtitle_streams: tuple[SubtitleStream, ...]  # text only, not pictures of text

    @property
    def has_audio(self) -> bool:
        return self.audio is not None


@checks_blame
def probe(path: Path) -> VideoInfo:
    """Describe a video, or raise `BadFile` with the reason that it cannot be used."""
    _refuse_early(path)
    header, tracks = read_packets(path)
    container = header["format"]["format_name"]
    broadcast = container in BROADCAST_FORMATS
    if broadcast or container == "asf":
        _check_read_to_end(path, tracks)
    video, audio = _choose_streams(header["streams"], tracks)
    _check_complete(header["format"], video, tracks)
    if container == "asf":
        _check_asf_size(path)

    def start_of(stream: Stream) -> float:
        return float(stream.get("start_time", tracks[stream["index"]].first_s))

    zero_s = start_of(video)
    # The clock starts with the first picture or sound, and sound before the file's zero is never played.
    if audio and max(start_of(audio), 0) < zero_s - AUDIO_RUN_UP_S:
        zero_s = max(start_of(audio), 0)
    file_start_s = float(header["format"].get("start_time", 0))

    def shift_of(stream: Stream) -> float:
        return round((start_of(stream) if broadcast else file_start_s) - zero_s, 6)

    pictures = tracks[video["index"]]
    sound = tracks[audio["index"]] if audio else None
    if container.startswith("mov"):
        pictures.ignore_decoding_steps()
    picture_steps, sound_steps = close_breaks(pictures, sound, zero_s) if broadcast else ((), ())
    end_s = pictures.end_s
    if sound and sound.end_s > end_s + AUDIO_PADDING_S:
        end_s = sound.end_s
    transpose, flip_x, flip_y = _orientation(video)
    width, height = _square_pixel_size(video)
    info = VideoInfo(
        duration_s=max(round(end_s - zero_s, 3), 0.001),
        width=height if transpose else width,
        height=width if transpose else height,
        picture=PictureStream(
            index=video["index"],
            codec=video["codec_name"],
            stored_width=video["width"],
            stored_height=video["height"],
            transfer=video.get("color_transfer"),
            # A broadcast may turn interlaced later on, and states its pixel aspect. Where none is stated,
            # deinterlacing would hide a change of shape.
            deinterlace=video.get("field_order") != "progressive" or "sample_aspect_ratio" in video,
            transpose=transpose,
            flip_x=flip_x,
            flip_y=flip_y,
            start_s=round(start_of(video) - zero_s, 6),
            last_s=round(pictures.last_s - zero_s, 6),
            # AVI stores no times of display, and ffmpeg's guesses run late by the decoder's delay.
            shift_s=None if container == "avi" else shift_of(video),
            steps=picture_steps,
        ),
        audio=AudioStream(
            index=audio["index"],
            start_s=start_of(audio) - zero_s,
            shift_s=shift_of(audio),
            steps=sound_steps,
            end_s=round(sound.end_s - zero_s, 6),
        )
        if audio and sound
        else None,
        subtitle_streams=tuple(
            _subtitle_stream(stream, shift_of(stream))
            for stream in header["streams"]
            if stream.get("codec_name") in TEXT_SUBTITLES and tracks[stream["index"]].packets
        ),
    )
    _check_size(video["width"], video["height"])
    _check_size(info.width, info.height)
    _check_duration(info.duration_s)
    return info


def _refuse_early(path: Path) -> None:
    size = path.stat().st_size
    with path.open("rb") as file:
        opening = file.read(16)
    if size == 0:
        raise BadFile(f"The file is empty. {REMEDY}")
    if b"#EXTM3U" in opening:  # ffmpeg 8 would go by the suffix, and call it a broken MP4
        raise BadFile(PLAYLIST)
    if size >= LARGE_FILE_BYTES:
        header, _ = read_packets(path, header_only=True)
        for stream in header["streams"]:
            if stream.get("width") and not stream["disposition"]["attached_pic"]:
                _check_size(stream["width"], stream["height"])
        file_header = header["format"]
        if file_header["format_name"].startswith(("mov", "matroska")):  # other formats only estimate it
            _check_duration(float(file_header.get("duration", 0)) - float(file_header.get("start_time", 0)))


def _choose_streams(streams: list[Stream], tracks: dict[int, Track]) -> tuple[Stream, Stream | None]:
    filled = [stream for stream in streams if tracks[stream["index"]].packets]
    audios = [stream for stream in filled if stream.get("codec_type") == "audio" and _has_codec(stream)]
    videos = [stream for stream in filled if stream.get("codec_type") == "video"]
    videos = [stream for stream in videos if not _is_cover(stream, tracks[stream["index"]])]
    if not videos and audios:
        raise BadFile("The file holds only audio. Download it again with its picture.")
    if not videos:
        raise BadFile(f"The file holds no pictures. {REMEDY}")
    video = max(videos, key=lambda stream: (stream["disposition"]["default"], stream["width"]))
    if not _has_codec(video) or not video["width"]:
        raise BadFile(
            "The picture is damaged, encrypted or in a codec that ffmpeg does not know. Export it again."
        )
    return video, max(audios, key=lambda stream: stream["disposition"]["default"], default=None)


def _has_codec(stream: Stream) -> bool:
    return stream.get("codec_name", "unknown") != "unknown"


def _is_cover(stream: Stream, track: Track) -> bool:
    unmarked = track.packets == 1 and stream.get("codec_name") in {"bmp", "mjpeg", "png", "webp"}
    return unmarked or bool(stream["disposition"]["attached_pic"])


def _check_complete(file: dict[str, Any], video: Stream, tracks: dict[int, Track]) -> None:
    """Compare the packets with the header. A short MP4 needs no such check, as ffprobe reports it."""
    if file["format_name"] == "avi":  # whose duration ffprobe scales down to the bytes that are there
        promised_s = float(int(video.get("nb_frames", 0)) * Fraction(video["time_base"]))
    elif file["format_name"] in {"flv", "matroska,webm"}:
        promised_s = float(file.get("duration", 0))
    else:
        return
    found_s = max(track.end_s for track in tracks.values())
    pictures = tracks[video["index"]]
    slack_s = 0.5 + (pictures.last_s - pictures.first_s) / pictures.packets  # the last may have no duration
    # A file that was written to a pipe has a huge placeholder for its length.
    if found_s + slack_s < promised_s <= MAX_DURATION_S:
        raise BadFile(f"{TRUNCATED}: it holds {found_s:.1f} s of {promised_s:.1f} s. {REMEDY}")


def _check_read_to_end(path: Path, tracks: dict[int, Track]) -> None:
    """ffprobe takes a read error for the end, in silence, and these formats have no length to compare."""
    if max((track.end_byte for track in tracks.values()), default=0) < 0.99 * path.stat().st_size:
        read_through(path)
        if _count_packets(read_packets(path)[1]) != _count_packets(tracks):
            raise ShowtellError(f"The drive failed while {path} was read. Run again.")


def _count_packets(tracks: dict[int, Track]) -> int:
    return sum(track.packets for track in tracks.values())


def _check_asf_size(path: Path) -> None:
    """ffprobe gives no duration for a short ASF file, but the header states the size in bytes."""
    with path.open("rb") as file:
        _, _, properties = file.read(2**20).partition(ASF_FILE_PROPERTIES)
    if len(properties) >= 76:
        promised, flags = struct.unpack_from("<24xQ40xI", properties)
        size = path.stat().st_size
        # A live stream (flag 1) states no size, and a whole file may lack the index at its end.
        if not flags & 1 and size < 0.95 * promised:
            raise BadFile(f"{TRUNCATED}: it holds {size:,} bytes of {promised:,}. {REMEDY}")


def _check_size(width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE or min(width, height) < MIN_SIDE:
        limit = f"{MIN_SIDE} to {MAX_SIDE} pixels a side"
        raise BadFile(f"The picture is {width}x{height}, and the limit is {limit}. Scale it.")


def _check_duration(duration_s: float) -> None:
    if duration_s > MAX_DURATION_S:
        hours, limit = duration_s / 3600, MAX_DURATION_S // 3600
        raise BadFile(f"The video lasts {hours:.1f} hours, and the limit is {limit}. Cut it into parts.")


def _square_pixel_size(video: Stream) -> tuple[int, int]:
    across, down = map(int, video.get("sample_aspect_ratio", "0:1").split(":"))
    aspect = across / down if across and down else 1  # unknown: players take the pixels as square
    return round(video["width"] * aspect), video["height"]


def _orientation(video: Stream) -> tuple[bool, bool, bool]:
    for side_data in video.get("side_data_list", []):
        if "displaymatrix" in side_data:
            # Rows "0: a b u" and "1: c d v". The pixel (x, y) is shown at (ax + cy, bx + dy).
            _, a, b, _, _, c, d = (int(word.rstrip(":")) for word in side_data["displaymatrix"].split()[:7])
            return (True, c < 0, b < 0) if abs(b) > abs(a) else (False, a < 0, d < 0)
    return False, False, False


def _subtitle_stream(stream: Stream, shift_s: float) -> SubtitleStream:
    language = stream.get("tags", {}).get("language")
    return SubtitleStream(
        index=stream["index"],
        codec=stream["codec_name"],
        language=None if language == "und" else language,
        forced=stream["disposition"]["forced"],
        default=stream["disposition"]["default"],
        shift_s=shift_s,
    )
