"""How much memory a call may use."""

import math
import os
from functools import cache
from pathlib import Path

from ._cgroups import MEMBERSHIP, MOUNT, UNIFIED, read_limits


def check_memory(size: float, subject: str, advice: str) -> None:
    """A system may grant more memory than it has, and kill the process when that is filled."""
    if size > (room := memory_limit()):
        raise MemoryError(
            f"{subject} take {size / 1e9:,.1f} GB, and there are {room / 1e9:,.1f} GB of memory. "
            + advice
        )


@cache
def memory_limit(mount: Path = MOUNT, membership: Path = MEMBERSHIP) -> float:
    """The bytes of the machine, or of a control group that the process is in if those are fewer."""
    if not hasattr(os, "sysconf"):  # Windows grants only what it has
        return math.inf
    limits = [
        *read_limits(UNIFIED, ["memory.max"], mount, membership),
        *read_limits("memory", ["memory.limit_in_bytes"], mount, membership),
    ]
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([installed, *(size for [size] in limits)])
