"""Rarity encoding: a number for each category, which is larger the rarer it is."""

import numpy as np
from numpy.typing import NDArray

from ..._core.data.matrix import Matrix
from ..._core.data.target_encoding import factorize_keys
from ..schema import Schema
from .target_encoding import DerivedFeatures, as_source_pairs

# Categories are also spaced evenly over this range. That tells equally common ones apart, and
# outweighs differences in their counts that are only noise.
_SPREAD = 0.5
_POOL_KEY = 1


def fit_rarities(
    schema: Schema, matrix: Matrix, weights: NDArray[np.float64] | None
) -> DerivedFeatures | None:
    """A derived feature for each categorical column, given a matrix of the used columns.

    A missing value is a category like any other. An unseen one counts as half of the lightest row.
    """
    if not schema.categorical:
        return None
    if weights is not None:
        weights = weights / weights.max()
    one_row = 1.0 if weights is None else max(weights[weights > 0].min(), 1e-300)
    all_keys, all_values = [], []
    for index in np.flatnonzero(schema.count_categories()).tolist():
        keys, key_of_row = factorize_keys(matrix, index, -1)
        counts = np.bincount(key_of_row, weights, len(keys)).astype(np.float64)
        keys, counts = keys[counts > 0], counts[counts > 0]
        is_pool = (keys == _POOL_KEY) & schema.categorical[schema.used_columns[index]].pooled
        # The pool stands for many categories of about a row each.
        pooled, counts[is_pool] = counts[is_pool].sum(), one_row
        order = np.lexsort((keys, counts))
        rarities = _rarities(np.append(one_row / 2, counts[order]), pooled)
        all_keys.append(np.append(-1, keys[order]))
        all_values.append(rarities.astype(np.float32)[:, None])
    sources = as_source_pairs([[column] for column in schema.categorical])
    return DerivedFeatures.from_tables(sources, all_keys, all_values)


def _rarities(ascending_counts: NDArray[np.float64], pooled: float) -> NDArray[np.float64]:
    """Minus the log of the fraction of rows left if no category had more rows than this one.

    It is near 0 for all the categories of an even column, however many there are.
    """
    n_commoner = np.arange(len(ascending_counts))[::-1]
    capped = pooled + np.cumsum(ascending_counts) + n_commoner * ascending_counts
    rarities: NDArray[np.float64] = np.log(capped[-1]) - np.log(capped)
    rarities += _SPREAD * n_commoner / n_commoner[0]
    return rarities
