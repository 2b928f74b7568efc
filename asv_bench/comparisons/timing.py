"""Time calls in turn, and print the results as Markdown."""

import multiprocessing
import statistics
import time

THREADS = 2
LONGEST_REPEATED = 3  # seconds; a slower fit is run once


def in_turn(calls, runs):
    """The median seconds of each call, and its last result."""
    seconds, results = {name: [] for name in calls}, {}
    for _ in range(runs):
        for name, call in calls.items():
            if sum(seconds[name][:1]) < LONGEST_REPEATED:
                results.pop(name, None)
                start = time.perf_counter()
                results[name] = call()
                seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(times) for name, times in seconds.items()}, results


def in_own_process(function, *arguments, limit=None):
    """The result of a call in a fresh interpreter, or None if it passes `limit` seconds."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        try:
            return pool.apply_async(function, arguments).get(limit)
        except multiprocessing.TimeoutError:
            return None


class Share(float):
    """A ratio of which less is better."""


def text_of(cell):
    if isinstance(cell, float):
        return f"{cell:.3f}" if type(cell) is Share else f"{cell:.1f}x"
    return cell


class Report:
    """A Markdown table that ends with the geometric mean and the worst of each column of ratios."""

    def __init__(self, title, *headings):
        self.ratios = []
        print(f"\n### {title}\n\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}")

    def add(self, *cells):
        self.ratios.append([cell if isinstance(cell, float) else None for cell in cells])
        self.print(cells)

    def close(self):
        columns = [[r for r in column if r] for column in zip(*self.ratios, strict=True)][1:]
        self.print(
            ["**mean**", *(type(c[0])(statistics.geometric_mean(c)) if c else "" for c in columns)]
        )
        self.print(
            ["**worst**", *((max if type(c[0]) is Share else min)(c) if c else "" for c in columns)]
        )

    @staticmethod
    def print(cells):
        print(f"| {' | '.join(map(text_of, cells))} |", flush=True)
