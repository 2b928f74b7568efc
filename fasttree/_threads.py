"""How many threads a call may use."""

import math
import mmap
import numbers
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from ._cgroups import MEMBERSHIP, MOUNT, UNIFIED, read_limits

MAX_THREADS = 256
_ADDRESSES_PER_THREAD = 1 << 27  # for its stack and its heap


def count_threads(n_jobs: int | None, n_tasks: int) -> int:
    """Threads for ``n_jobs``, but no more than there are cores, or tasks worth a thread each."""
    if n_jobs is not None and (not isinstance(n_jobs, int | numbers.Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a non-zero integer; got {n_jobs!r}")
    if n_tasks < 2:
        return 1
    if n_jobs is None:
        n_jobs = _default_threads()
    elif n_jobs < 0:
        n_jobs = _default_threads() + 1 + n_jobs
    return max(1, min(n_jobs, n_tasks, max_threads()))


def max_threads() -> int:
    """Each thread has its own memory, and one without a core adds no speed. Tests lift this."""
    return _usable_cores()


@contextmanager
def thread_map(n_threads: int) -> Iterator[Callable[..., Iterator[Any]]]:
    """A `map` that uses threads. Leaving the block drops the items that have not been started."""
    if n_threads == 1 or not _has_address_space_for(n_threads):
        yield map
        return
    from concurrent.futures import ThreadPoolExecutor  # slow to import, and only fitting needs it

    pool = ThreadPoolExecutor(n_threads, "fasttree")
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)


def _has_address_space_for(n_threads: int) -> bool:
    """Python waits for ever on a thread that runs out of memory as it starts."""
    if not hasattr(mmap, "MAP_PRIVATE"):  # Windows
        return True
    try:
        mmap.mmap(-1, n_threads * _ADDRESSES_PER_THREAD, mmap.MAP_PRIVATE, prot=0).close()
    except OSError:
        return False
    return True


def _default_threads() -> int:
    # joblib sets this in its workers, so that nested work does not oversubscribe.
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    asked = int(limit) if limit.isdecimal() else 0
    return min(_usable_cores(), asked or MAX_THREADS)


def _usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _cpu_quota())


@cache
def _cpu_quota(mount: Path = MOUNT, membership: Path = MEMBERSHIP) -> int:
    limits = [
        *read_limits(UNIFIED, ["cpu.max"], mount, membership),
        *read_limits("cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"], mount, membership),
    ]
    return min([MAX_THREADS, *(math.ceil(quota / period) for quota, period in limits)])
