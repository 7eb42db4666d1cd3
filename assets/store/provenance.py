import platform
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from typing import Any

LIBRARIES = ("showtell", "torch", "torchvision", "detectron2", "transformers", "timm", "numpy", "pillow")


@cache
def library_versions() -> dict[str, str]:
    found = {name: next(iter(metadata.distributions(name=name)), None) for name in LIBRARIES}
    return {"python": platform.python_version()} | {name: d.version for name, d in found.items() if d}


def provenance() -> dict[str, Any]:
    return {"time": datetime.now(UTC).isoformat(timespec="seconds"), "libraries": library_versions()}
