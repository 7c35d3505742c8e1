"""How much memory a job may take, so that one that cannot fit is refused before it starts."""

import sys
from contextlib import suppress
from pathlib import Path

import psutil

from nearsight._core.errors import NearsightError


def memory_limit() -> int:
    """The machine's memory in bytes, or less within a container or under `ulimit -v`."""
    limits = [psutil.virtual_memory().total]
    if sys.platform == "linux":
        with suppress(OSError, ValueError):  # It holds "max" if there is no limit.
            limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
        process = psutil.Process()
        if (address_space := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            limits.append(max(0, address_space - process.memory_info().vms))
    return int(min(limits))


def check_memory(n_bytes: float, job: str, remedy: str) -> None:
    if n_bytes > (limit := memory_limit()):
        raise NearsightError(
            f"{job} needs about {n_bytes / 1e9:,.1f} GB of memory, and there are "
            f"{limit / 1e9:,.1f}. {remedy}"
        )
