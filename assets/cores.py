"""How the cores are shared among the videos of a stage."""

from collections.abc import Mapping

from showtell.assets.step import Step
from showtell.models.cores import usable_cores

MOST_VIDEOS = 128  # at once. Each holds several open files, of which 1,024 are usually allowed
CORES = min(usable_cores(), MOST_VIDEOS)
MAX_THREADS = 16  # of one decoder; ffmpeg goes no further either


def decoder_threads(step: Step, keys: Mapping[str, str]) -> int:
    """A core for each video costs least. Only a few videos share the cores that would be idle."""
    known = step.previous.manifest if step.previous else {}
    new = sum(video not in known or known[video].key != key for video, key in keys.items())
    return min(max(CORES // new, 1), MAX_THREADS) if new else 1
