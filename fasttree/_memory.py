"""The memory limit of the process."""

import math
import os
from functools import cache
from pathlib import Path

from ._cgroups import MEMBERSHIP, MOUNT, UNIFIED, read_limits


def check_memory(size: float, subject: str, advice: str) -> None:
    """Raise before allocating: an overcommitting system would kill the process instead."""
    if size > (limit := memory_limit()):
        raise MemoryError(
            f"{subject} take {size / 1e9:,.1f} GB, and there are {limit / 1e9:,.1f} GB of memory. "
            + advice
        )


@cache
def memory_limit(mount: Path = MOUNT, membership: Path = MEMBERSHIP) -> float:
    """In bytes: the machine's memory, or the limit of the process's control group if lower."""
    if not hasattr(os, "sysconf"):  # Windows does not overcommit
        return math.inf
    limits = [
        *read_limits(UNIFIED, ["memory.max"], mount, membership),
        *read_limits("memory", ["memory.limit_in_bytes"], mount, membership),
    ]
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([installed, *(size for [size] in limits)])
