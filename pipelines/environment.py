import gc
import os
import sys
from pathlib import Path


def prepare_environment() -> None:
    """For the command and for Dagster's processes alike, before any model is loaded."""
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")  # they would garble ours
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    gc.set_threshold(100_000)  # by default Python would search a large library's manifests again and again
    # An environment that was not activated still has its own ffmpeg.
    programs, path = Path(sys.executable).parent, os.environ.get("PATH", os.defpath)
    if (programs / "ffmpeg").exists() and str(programs) not in path.split(os.pathsep):
        os.environ["PATH"] = f"{programs}{os.pathsep}{path}"
