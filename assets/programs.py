import os
import sys
from pathlib import Path


def put_ffmpeg_on_path() -> None:
    """An environment that was not activated still has its own."""
    programs, path = Path(sys.executable).parent, os.environ.get("PATH", os.defpath)
    if (programs / "ffmpeg").exists() and str(programs) not in path.split(os.pathsep):
        os.environ["PATH"] = f"{programs}{os.pathsep}{path}"
