import gc
import os

from showtell.assets.programs import put_ffmpeg_on_path
from showtell.models.cores import keep_threads_within_quota


def prepare_environment() -> None:
    """For the command and for Dagster's processes alike, before any model is loaded."""
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")  # they would garble ours
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    gc.set_threshold(100_000)  # by default Python would search a large library's manifests again and again
    put_ffmpeg_on_path()
    keep_threads_within_quota()
