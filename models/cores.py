"""The cores that this process may use. `os.cpu_count` gives the host's, even in a small container."""

import math
import os
from contextlib import suppress
from pathlib import Path

CGROUP = Path("/sys/fs/cgroup")
QUOTA_FILES = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])  # in versions 2 and 1


def allowed_cores() -> int:
    """As `taskset` and Slurm leave them."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def usable_cores(cgroup: Path = CGROUP) -> int:
    """No more than the quota that `docker --cpus` or a Kubernetes limit sets."""
    for names in QUOTA_FILES:
        with suppress(OSError, ValueError):  # without a quota it says "max", or -1
            quota, period = (int(word) for name in names for word in (cgroup / name).read_text().split())
            if quota > 0:
                return min(allowed_cores(), math.ceil(quota / period))
    return allowed_cores()


def keep_threads_within_quota() -> None:
    """Before torch is imported. It heeds the allowed cores, but no quota."""
    if (cores := usable_cores()) < allowed_cores():
        os.environ.setdefault("OMP_NUM_THREADS", str(cores))
