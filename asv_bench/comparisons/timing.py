"""Timing and process isolation for the comparisons."""

import multiprocessing
import statistics
import time

THREADS = 2
MAX_REPEATED_SECONDS = 3  # a slower call is run once


def time_interleaved(calls, runs, pause=0):
    """Return the median seconds and the last result of each call.

    A `pause` lets the threads of the previous call stop spinning, which would slow a short one.
    """
    seconds, results = {name: [] for name in calls}, {}
    for _ in range(runs):
        for name, call in calls.items():
            if sum(seconds[name][:1]) < MAX_REPEATED_SECONDS:
                results.pop(name, None)
                time.sleep(pause)
                start = time.perf_counter()
                results[name] = call()
                seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(times) for name, times in seconds.items()}, results


def run_in_subprocess(function, *arguments, limit=None):
    """Call a function in a fresh interpreter. Return None if it exceeds `limit` seconds."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        try:
            return pool.apply_async(function, arguments).get(limit)
        except multiprocessing.TimeoutError:
            return None
