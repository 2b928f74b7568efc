"""Linear projections of many columns: ridge regressions and principal components.

Linear algebra libraries round differently on different CPUs and numbers of threads. So the inputs
and the weights are rounded to integers, whose sums of products are exact in any order.
"""

import numpy as np
from numpy.typing import NDArray

from ...._data.features.generated import GeneratedFeatures, as_inputs
from ..heavy_weights import Floats

N_FOLDS = 8
_N_COMPONENTS = 8
_STEPS_PER_DEVIATION, _LARGEST_WEIGHT = 256, 1024
_MAX_MEAN_IN_DEVIATIONS = 1e4  # beyond this, a sum's float32 value could not resolve the others
_RIDGE_PER_ROW, _RIDGE_PER_COLUMN = 1e-3, 0.3
_MAX_CORRELATION = 0.995
_MIN_EIGENVALUE_GAP = 0.01  # relative; closer eigenvectors are not determined by the data


def fit_projections(
    values: Floats,
    columns: NDArray[np.intp],
    targets: Floats,
    weights: Floats,
    folds: NDArray[np.int32],
) -> tuple[GeneratedFeatures, NDArray[np.float32]] | None:
    """The projections, and what to add to each row's so that they do not depend on its target.

    ``values`` are by row and column, and ``targets`` by output and row. None if no projection
    would differ from a single column.
    """
    standardized, is_kept, means, deviations = _standardize(values)
    if np.count_nonzero(is_kept) < 2:
        return None
    steps = deviations[is_kept] / _STEPS_PER_DEVIATION

    roots = np.sqrt(weights / weights.mean())[:, None]
    residuals = roots * (targets - np.average(targets, axis=1, weights=weights)[:, None]).T

    def sum_products(rows: NDArray[np.bool_]) -> tuple[Floats, Floats]:
        weighted = np.rint(standardized[rows] * roots[rows])
        return weighted.T @ weighted, weighted.T @ residuals[rows]

    by_fold = [sum_products(folds == fold) for fold in range(N_FOLDS)]
    grams, products = map(np.array, zip(*by_fold, strict=True))
    gram, product = grams.sum(axis=0), products.sum(axis=0)

    ridge = _RIDGE_PER_ROW * len(values) + _RIDGE_PER_COLUMN * len(steps)
    penalized = gram + np.eye(len(steps)) * ridge * _STEPS_PER_DEVIATION**2
    components = _principal_components(gram, len(values))
    slopes = np.hstack([np.linalg.solve(penalized, product), components])
    units = np.abs(slopes).max(axis=0) / _LARGEST_WEIGHT + 1e-300
    rounded, n_targets = np.rint(slopes / units), len(targets)
    corrections = np.zeros((len(values), rounded.shape[1]))
    for fold, others in enumerate(np.linalg.solve(penalized - grams, product - products)):
        change = np.rint(others / units[:n_targets]) - rounded[:, :n_targets]
        corrections[folds == fold, :n_targets] = standardized[folds == fold] @ change

    is_new = _differs_from_every_column(rounded, gram)
    if not is_new.any():
        return None
    scale = _LARGEST_WEIGHT * _STEPS_PER_DEVIATION  # the largest term then has a deviation of 1
    terms = columns[is_kept], rounded.T[is_new] / steps / scale, means[is_kept], deviations[is_kept]
    return GeneratedFeatures.sums(*terms), (corrections[:, is_new] / scale).astype(np.float32)


def _standardize(values: Floats) -> tuple[Floats, NDArray[np.bool_], Floats, Floats]:
    """The varying columns in whole steps, a mask of them, and every column's mean and deviation.

    It works in place, since each copy would add to a fit's peak memory.
    """
    values = as_inputs(values)
    is_missing = np.isnan(values)
    counts = np.maximum(len(values) - is_missing.sum(axis=0), 1)
    values[is_missing] = 0
    means = values.sum(axis=0) / counts
    values -= means
    values[is_missing] = 0
    deviations = np.sqrt((values**2).sum(axis=0) / counts)
    is_kept = deviations > np.abs(means) / _MAX_MEAN_IN_DEVIATIONS + 1e-90
    values = values[:, is_kept]
    values /= deviations[is_kept] / _STEPS_PER_DEVIATION
    return np.rint(values, out=values), is_kept, means, deviations


def _differs_from_every_column(slopes: Floats, gram: Floats) -> NDArray[np.bool_]:
    """A near copy would win a pilot fit just by being sampled more often, and add only noise."""
    covariances = gram @ slopes
    variances = (slopes * covariances).sum(axis=0)
    limits = _MAX_CORRELATION**2 * np.outer(gram.diagonal(), variances)
    differs: NDArray[np.bool_] = np.all(covariances**2 < limits, axis=0)
    return differs


def _principal_components(gram: Floats, n_rows: int) -> Floats:
    """The first few, by column and component. The first sizeable weight of each is positive."""
    variances, vectors = np.linalg.eigh(gram)
    # Uncorrelated columns seldom reach twice the Marchenko-Pastur margin, and have no components.
    if variances[-1] < variances.mean() * (1 + 2 * np.sqrt(len(gram) / n_rows)) ** 2:
        return vectors[:, :0]
    is_apart = np.diff(variances, prepend=0, append=np.inf) > _MIN_EIGENVALUE_GAP * np.append(
        np.maximum(variances, variances[-1] * _MIN_EIGENVALUE_GAP), 0
    )
    vectors = vectors[:, -_N_COMPONENTS:][:, (is_apart[:-1] & is_apart[1:])[-_N_COMPONENTS:]]
    first = (np.abs(vectors) > 0.3 * np.abs(vectors).max(axis=0)).argmax(axis=0)
    components: Floats = (vectors * np.sign(vectors[first, range(len(first))]))[:, ::-1]
    return components
