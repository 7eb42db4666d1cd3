import hashlib
import platform
import subprocess
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from showtell import assets, models

LIBRARIES = ["showtell", "torch", "torchvision", "detectron2", "transformers", "timm", "numpy", "pillow"]
LIBRARIES += ["pyarrow", "webdataset", "dagster", "lemminflect", "pycocotools", "av"]


def output_of(*command: object) -> list[str]:
    try:
        return subprocess.run(list(map(str, command)), capture_output=True, text=True).stdout.split()
    except FileNotFoundError:
        return []


@cache
def library_versions() -> dict[str, str]:
    found = {name: next(iter(metadata.distributions(name=name)), None) for name in LIBRARIES}
    versions = {"python": platform.python_version()} | {name: d.version for name, d in found.items() if d}
    return versions | dict(zip(["ffmpeg"], output_of("ffmpeg", "-version")[2:], strict=False))


@cache
def source_hash() -> str:
    folders = [Path(package.__path__[0]).resolve() for package in (assets, models)]
    source = b"".join(path.read_bytes() for folder in folders for path in sorted(folder.rglob("*.py")))
    return hashlib.sha256(source).hexdigest()[:12]


@cache
def code_identity() -> str:
    """A hash of the source, which also tells edits that were never committed, and a checkout's commit."""
    git = Path(assets.__path__[0]).resolve().parent / ".git"
    commit = output_of("git", "--git-dir", git, "rev-parse", "--short=12", "HEAD") if git.exists() else []
    return ", commit ".join([f"source {source_hash()}", *commit])


def provenance() -> dict[str, Any]:
    time = datetime.now(UTC).isoformat(timespec="seconds")
    return {"time": time, "libraries": library_versions(), "code": code_identity()}
