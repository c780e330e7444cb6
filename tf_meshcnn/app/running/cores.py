"""How much of this machine a process may use, and threads to use it with."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

CORES_VARIABLE = "SURFACE_SCANS_CORES"  # set by a user, or for a worker that shares the machine with others
OWN_GROUPS = Path("/proc/self/cgroup")
GROUPS = Path("/sys/fs/cgroup")


def _limits(controller: str, *files: str) -> Iterator[list[str]]:
    """The words of some files, in this process's Linux control group and in each above it.

    That is how containers and SLURM set limits. Version 1 has a folder for each controller, and version 2 has one.
    """
    lines = OWN_GROUPS.read_text().splitlines() if OWN_GROUPS.exists() else []
    for _, controllers, group in (line.split(":", 2) for line in lines):
        if not controllers or controller in controllers.split(","):
            own = Path(group.lstrip("/"))
            for folder in (own, *own.parents):
                with suppress(OSError):
                    yield " ".join((GROUPS / controllers / folder / name).read_text() for name in files).split()


def cores() -> int:
    """The cores that this process may keep busy."""
    counts = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    quotas = [*_limits("cpu", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    counts += [round(int(quota) / int(period)) for quota, period in quotas if quota.isdecimal()]
    counts += [int(given) for given in [os.environ.get(CORES_VARIABLE, "")] if given.isdecimal()]
    return max(1, min(counts))


def free_bytes() -> int:
    """The memory that this process and its workers may still take."""
    limits = [*_limits("memory", "memory.max"), *_limits("memory", "memory.limit_in_bytes")]
    taken = psutil.Process().memory_info().rss
    return min([psutil.virtual_memory().available, *(int(limit) - taken for (limit,) in limits if limit.isdecimal())])


@contextmanager
def threads(count: int) -> Iterator[ThreadPoolExecutor]:
    """A pool whose waiting jobs are dropped at the end of the block, so that an error is reported at once."""
    pool = ThreadPoolExecutor(count)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
