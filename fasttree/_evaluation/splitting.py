"""Train/test splits and cross-validation folds, made as for pruning and early stopping."""

import contextlib
import math
import warnings
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.data.matrix import Matrix
from .._data.columns import FactorColumn, NumberColumn
from .._data.factorize import factorize_values
from .._data.inputs.replace_columns import take_rows
from .._data.inputs.sources import open_table
from .._data.schema import infer_schema
from .._data.survival import has_event, has_fields, read_signed_times, split_survival_target
from .._data.targets import check_index_alignment, read_columns, read_labels
from .._data.validation.scheme import ValidationScheme, read_groups
from .._errors import IgnoredColumnsWarning
from .._parameters import check_integer, resolve_seed
from ..metrics._inputs import check_rows, read_named_labels

_MAX_NUMERIC_CLASSES = 30  # numbers with more distinct values are regression targets


def train_test_split(
    X: Any,
    y: Any,
    *others: Any,
    test_size: float = 0.25,
    stratify: Any = "auto",
    groups: Any = None,
    random_state: Any = None,
) -> list[Any]:
    """Split rows at random, giving each class the same fraction of both parts.

    Parameters
    ----------
    X : table
    y : array-like of shape (n_rows,) or (n_rows, n_outputs)
    *others : array-like of shape (n_rows,)
        More to split in the same way, such as weights.
    test_size : float or int, default=0.25
        A fraction of the rows, which is rounded up, or a number of them.
    stratify : "auto", bool or array-like of shape (n_rows,), default="auto"
        Whether to stratify by the classes of ``y``, or other labels to stratify by. ``"auto"``
        stratifies if ``y`` could be labels and has at least two rows per value, on average.
    groups : array-like of shape (n_rows,), optional
        Rows with the same value go to the same part, and ``test_size`` is then met only roughly.
        Without it, duplicate rows do.
    random_state : int or RandomState, optional

    Returns
    -------
    list
        ``X_train, X_test, y_train, y_test``, and two parts of each of the others. Each keeps its
        type, its index and the order of its rows.

    Examples
    --------
    >>> X, y = {"size": list(range(8))}, list("aaaabbbb")
    >>> X_train, X_test, y_train, y_test = train_test_split(X, y)
    >>> y_test
    ['a', 'b']
    """
    check_index_alignment(X, y=y, stratify=stratify, groups=groups)
    named = {f"argument {position}": other for position, other in enumerate(others, 3)}
    named["X"] = range(open_table(X).n_rows) if isinstance(X, Mapping) else X
    target = _read_events(y)
    n_rows, _ = check_rows(target, None, **named)
    fraction = (_count_test_rows(test_size, n_rows) + 0.001) / n_rows  # safe from rounding down
    seed = resolve_seed(random_state, needed=True)
    scheme = _infer_scheme(X, target, groups, n_rows, 2).randomized()
    strata = _strata(target, stratify, n_rows)
    is_test = scheme.hold_out(np.ones(n_rows, bool), strata, fraction, seed)
    parts = np.flatnonzero(~is_test), np.flatnonzero(is_test)
    return [take_rows(source, rows) for source in (X, y, *others) for rows in parts]


def folds(
    y: Any,
    n_folds: int = 5,
    *,
    X: Any = None,
    groups: Any = None,
    stratify: Any = "auto",
    random_state: Any = None,
) -> list[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """Assign rows to folds for cross-validation, as the estimators do.

    The folds are random and stratified. If neighbouring rows are dependent, as in time order, the
    folds are contiguous blocks.

    Parameters
    ----------
    y : array-like of shape (n_rows,) or (n_rows, n_outputs)
    n_folds : int, default=5
    X : table, optional
        The features. With them, duplicate rows stay in one fold, and dependent neighbours are
        detected more reliably than from ``y`` alone.
    groups : array-like of shape (n_rows,), optional
        Rows with the same value stay in one fold.
    stratify : "auto", bool or array-like of shape (n_rows,), default="auto"
        As for `train_test_split`.
    random_state : int or RandomState, optional

    Returns
    -------
    list of (ndarray, ndarray)
        For each fold, the positions of the rows to train on and of those to test on.
        Scikit-learn takes the list as ``cv``.
    """
    y = _read_events(y)
    n_rows, _ = check_rows(y, None)
    if (n_folds := check_integer("n_folds", n_folds, 2)) > n_rows:
        raise ValueError(f"n_folds is {n_folds}, but y has only {n_rows} rows")
    seed = resolve_seed(random_state, needed=True)
    check_index_alignment(X, y=y, stratify=stratify, groups=groups)
    scheme, strata = _infer_scheme(X, y, groups, n_rows, n_folds), _strata(y, stratify, n_rows)
    fold = scheme.folds(np.ones(n_rows, bool), strata, n_folds, seed)
    return [(np.flatnonzero(fold != i), np.flatnonzero(fold == i)) for i in range(n_folds)]


def _read_events(y: Any) -> Any:
    """The events of a survival target that has fields; any other target as it is."""
    if not has_fields(y):
        return y
    return has_event(read_signed_times(y, check_rows(split_survival_target(y)[1], None)[0]))


def _infer_scheme(X: Any, y: Any, groups: Any, n_rows: int, n_parts: int) -> ValidationScheme:
    group_ids, every_row = read_groups(groups, n_rows), np.ones(n_rows, bool)
    if group_ids is not None and (n_groups := group_ids.max() + 1) < n_parts:
        raise ValueError(f"groups has {n_groups} distinct values, too few for {n_parts} parts")
    matrix = _read_features(X, n_rows)
    scheme = ValidationScheme.infer(matrix, _targets(y, n_rows), every_row, group_ids)
    return scheme if scheme.count_groups(every_row) >= n_parts else ValidationScheme(scheme.method)


def _read_features(X: Any, n_rows: int) -> Matrix:
    """The columns as a model would read them; none if a model would reject them."""
    if X is not None:
        with contextlib.suppress(ValueError, TypeError), warnings.catch_warnings():
            warnings.simplefilter("ignore", IgnoredColumnsWarning)
            matrix = infer_schema(X)[1]
            if matrix.n_rows == n_rows:
                return matrix
    return Matrix.from_columns(n_rows, [])


def _targets(y: Any, n_rows: int) -> NDArray[Any]:
    """The first output as `ValidationScheme.infer` takes it: labels, or a column of values."""
    column = read_columns(y, "y", n_rows)[0][0]
    if isinstance(column, FactorColumn):
        return column.codes
    first_rows, labels = factorize_values(column.values)
    return labels if len(first_rows) <= _MAX_NUMERIC_CLASSES else labels[:, None]


def _count_test_rows(test_size: Any, n_rows: int) -> int:
    n_test = int(test_size) if isinstance(test_size, Integral) else 0
    if isinstance(test_size, Real) and 0 < float(test_size) < 1:
        n_test = math.ceil(float(test_size) * n_rows * (1 - 1e-12))  # 0.07 * 100 is over 7
    if isinstance(test_size, bool) or not 0 < n_test < n_rows:
        raise ValueError(
            "test_size must be a fraction or a number of rows that leaves some of the "
            f"{n_rows} in each part; got {test_size!r}"
        )
    return n_test


def _strata(y: Any, stratify: Any, n_rows: int) -> NDArray[np.int32] | None:
    if stratify is None or isinstance(stratify, bool | np.bool_):
        return read_labels(y, n_rows)[1] if stratify else None
    if not isinstance(stratify, str):
        check_rows(y, None, stratify=stratify)
        return read_named_labels(stratify, "stratify", n_rows)[1].astype(np.int32)
    if stratify != "auto":
        raise ValueError(f"stratify must be 'auto', True, False or labels; got {stratify!r}")
    column, *others = read_columns(y, "y", n_rows)[0]
    if others or not isinstance(column, FactorColumn | NumberColumn):
        return None
    try:
        classes, labels = read_labels(y if np.ndim(y) == 1 else np.ravel(y), n_rows)
    except ValueError:  # continuous
        return None
    # Values that seldom repeat would be assigned in sorted order, whatever the seed.
    return labels if 2 * len(classes) <= n_rows else None
