"""A video's bytes for a browser's player: the file itself, or a clip where browsers cannot play that."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from threading import Lock
from typing import IO

from starlette.responses import Response, StreamingResponse

from showtell.assets.errors import ShowtellError
from showtell.assets.search.clips import cut
from showtell.assets.videos.library import Video
from showtell.assets.videos.probe import VideoInfo
from showtell.assets.videos.scan import Stored
from showtell.assets.videos.sources import Source

# Not Matroska: a browser that opens it plays its usual AC-3 or DTS as silence, with no error.
CONTAINERS = {".mp4": "video/mp4", ".m4v": "video/mp4", ".mov": "video/mp4", ".webm": "video/webm"}
CODECS = {"h264", "hevc", "vp8", "vp9", "av1"}
MOST_CLIP_S, CLIP_SIDE, CLIPS_KEPT = 60, 960, 8
CHUNK_BYTES = 2**18
ONE_RANGE = re.compile(r"bytes=(?:([0-9]{1,18})-([0-9]{0,18})|-([0-9]{1,18}))")

cutting = Lock()  # one encoder at a time leaves a core for queries, and no clip is cut twice


def media_type(video: Video) -> str | None:
    """None if it is not worth a browser's try."""
    suffix = PurePosixPath(video.file.path).suffix.lower()
    return CONTAINERS.get(suffix) if video.info.picture.codec in CODECS else None


def clip(source: Source, video: Video, start_s: int, end_s: int, given_up: Callable[[], bool]) -> bytes:
    if not start_s < min(end_s, video.info.duration_s) or end_s - start_s > MOST_CLIP_S:
        raise ShowtellError(f"A clip begins inside its video, and lasts from 1 to {MOST_CLIP_S} s.")
    with cutting:
        if given_up():  # stepping through results would otherwise queue a clip for each
            raise ShowtellError("The clip is no longer wanted.")
        return encoded(source, video.file, video.info, start_s, end_s)  # type: ignore[arg-type]


@lru_cache(maxsize=CLIPS_KEPT)  # a player asks for one clip several times, in ranges
def encoded(source: Source, file: Stored, info: VideoInfo, start_s: int, end_s: int) -> bytes:
    with TemporaryDirectory() as scratch:
        cut(source.fetch(file), info, start_s, end_s, out := Path(scratch) / "clip.mp4", CLIP_SIDE)
        return out.read_bytes()


def in_ranges(file: IO[bytes], size: int, wanted: str, kind: str) -> Response:
    """Answers a Range header, and closes the file. Starlette's FileResponse reads only local paths."""
    start, end, headers = 0, size, {"Accept-Ranges": "bytes"}
    if asked := ONE_RANGE.fullmatch(wanted):  # HTTP lets a server answer any other with the whole
        first, last, tail = asked.groups()
        start = max(0, size - int(tail)) if tail else int(first)
        end = min(size, int(last) + 1) if last else size
        if start >= end:
            file.close()
            return Response(status_code=416, headers={"Content-Range": f"bytes */{size}"})
        headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"

    def chunks() -> Iterator[bytes]:
        with file:
            file.seek(start)
            while chunk := file.read(min(CHUNK_BYTES, end - file.tell())):
                yield chunk

    headers["Content-Length"] = str(end - start)
    return StreamingResponse(chunks(), 206 if asked else 200, headers, kind)
