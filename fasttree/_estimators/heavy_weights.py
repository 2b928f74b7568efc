"""Keep a few very heavy rows from setting the scale on which boosting measures all the others."""

import numpy as np

from .losses import Floats

N_HEAVIEST = 100  # a row is heavy if it has more than one part in this many of the total weight
_MIN_TIMES_MEAN = 10  # and, for the sake of small tables, this many times the mean
_MIN_SHARE_PER_ROW = 2.0**-26  # of the total: about 16 of the units in which a tree sums hessians


def typical_weight(weights: Floats) -> float:
    """The mean of the positive weights once the heavy ones are capped, over their plain mean."""
    total, n_rows = float(weights.sum()), int(np.count_nonzero(weights))
    if weights.max() <= total / N_HEAVIEST:
        return 1.0
    ordered = np.partition(weights, max(len(weights) - N_HEAVIEST, 0))
    rest = float(ordered[:-N_HEAVIEST].sum())
    return typical_among(ordered[-N_HEAVIEST:], rest, n_rows)


def typical_among(heaviest: Floats, rest: float, n_rows: int) -> float:
    """The same, given the N_HEAVIEST largest weights and the sum of the others."""
    share, heaviest = _heavy_share(n_rows), np.sort(heaviest)[::-1]
    remaining = rest + np.cumsum(heaviest[::-1])[::-1]  # without the k heaviest, for each k
    room = 1 - share * np.arange(len(heaviest))  # each capped row has `share` of the capped total
    n_capped = np.argmax(heaviest * room <= share * remaining)
    return float(remaining[n_capped] / room[n_capped] / remaining[0])


def with_light_rows_resolved(weights: Floats) -> Floats:
    """The same total, with heavy rows shrunk only if a tree's integer sums would lose the rest."""
    typical, n_rows = typical_weight(weights), int(np.count_nonzero(weights))
    needed = min(n_rows * _MIN_SHARE_PER_ROW, 0.01)
    if typical >= needed:
        return weights
    capped = np.minimum(weights, _heavy_share(n_rows) * typical * weights.sum())
    resolved: Floats = capped / typical * needed + (weights - capped) * (1 - needed) / (1 - typical)
    return resolved


def _heavy_share(n_rows: int) -> float:
    return max(1 / N_HEAVIEST, _MIN_TIMES_MEAN / n_rows)
