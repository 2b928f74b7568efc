"""Keep a few very heavy rows from setting the scale on which boosting measures all the others."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

N_HEAVIEST = 100  # a row is heavy if it has more than one part in this many of the total weight
_MIN_TIMES_MEAN = 10  # and, for the sake of small tables, this many times the mean
_MIN_SHARE_PER_ROW = 2.0**-26  # of the total: about 16 of the units in which a tree sums hessians


class Heaviest(NamedTuple):
    """All that is needed of some rows' weights."""

    weights: Floats  # up to N_HEAVIEST
    rest: float  # the sum of the others


def heaviest_of(weights: Floats, rest: float = 0.0) -> Heaviest:
    """``rest`` is of rows that are known to be lighter."""
    ordered = np.partition(weights, max(len(weights) - N_HEAVIEST, 0))
    return Heaviest(ordered[-N_HEAVIEST:].copy(), rest + float(ordered[:-N_HEAVIEST].sum()))


def join_heaviest(one: Heaviest, other: Heaviest) -> Heaviest:
    """Of two partitions."""
    return heaviest_of(np.append(one.weights, other.weights), one.rest + other.rest)


def typical_weight(weights: Floats) -> float:
    """The mean of the positive weights once the heavy ones are capped, over their plain mean."""
    if weights.max() <= weights.sum() / N_HEAVIEST:
        return 1.0
    return typical_among(heaviest_of(weights), int(np.count_nonzero(weights)))


def typical_among(summary: Heaviest, n_rows: int) -> float:
    """The same, from a summary."""
    share, heaviest = _heavy_share(n_rows), np.sort(summary.weights)[::-1]
    remaining = summary.rest + np.cumsum(heaviest[::-1])[::-1]  # without the k heaviest
    room = 1 - share * np.arange(len(heaviest))  # each capped row has `share` of the capped total
    n_capped = np.argmax(heaviest * room <= share * remaining)
    return float(remaining[n_capped] / room[n_capped] / remaining[0])


def with_light_rows_resolved(weights: Floats) -> Floats:
    """The same total, with heavy rows shrunk only if a tree's integer sums would lose the rest."""
    n_rows = int(np.count_nonzero(weights))
    return with_typical_weight(weights, min(n_rows * _MIN_SHARE_PER_ROW, 0.01))


def with_typical_weight(weights: Floats, needed: float) -> Floats:
    """The same total, with the heavy rows shrunk until `typical_weight` is about this, or more."""
    typical = typical_weight(weights)
    if typical >= needed:
        return weights
    capped = np.minimum(
        weights, _heavy_share(int(np.count_nonzero(weights))) * typical * weights.sum()
    )
    resolved: Floats = capped / typical * needed + (weights - capped) * (1 - needed) / (1 - typical)
    return resolved


def _heavy_share(n_rows: int) -> float:
    return max(1 / N_HEAVIEST, _MIN_TIMES_MEAN / n_rows)
