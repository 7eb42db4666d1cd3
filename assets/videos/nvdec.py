"""Share the videos in progress between a GPU's decoders and the cores."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Semaphore

from showtell.assets.errors import BadFile, ShowtellError
from showtell.assets.videos.probe import VideoInfo
from showtell.assets.videos.process import Interrupted
from showtell.assets.videos.worker import Declined

SESSIONS = 7  # videos at once on each GPU; an H100 has as many decoders
CODECS = {"av1", "h264", "hevc", "vp9"}  # whose standards fix every pixel, so NVDEC gives what the cores give
SHORTEST_S = 30  # each launch of ffmpeg sets CUDA up anew
FAILURES_IN_A_ROW = 3  # after which this ffmpeg or this GPU is taken to lack the codec

_free: dict[str, Semaphore] = defaultdict(lambda: Semaphore(SESSIONS))
_failures: Counter[tuple[str, str]] = Counter()


@contextmanager
def session(device: str, info: VideoInfo) -> Iterator[dict[str, object]]:
    """ffmpeg's input options for torch's `device`. Raises `Declined` where the cores should take over."""
    kind, _, index = device.partition(":")
    gpu, codec = index or "0", info.picture.codec
    suits = kind == "cuda" and codec in CODECS and info.duration_s >= SHORTEST_S
    if not (suits and _failures[gpu, codec] < FAILURES_IN_A_ROW and _free[gpu].acquire(blocking=False)):
        raise Declined
    try:
        # The pictures come back to be scaled by the same filters: scale_cuda gives other pixels.
        # With xerror, damage is left to the cores, which hide it in another way.
        yield {"hwaccel": "cuda", "hwaccel_device": gpu, "xerror": None, "threads": 1}
        _failures[gpu, codec] = 0
    except Interrupted:
        raise
    except (BadFile, ShowtellError) as error:
        _failures[gpu, codec] += 1
        raise Declined from error
    finally:
        _free[gpu].release()
