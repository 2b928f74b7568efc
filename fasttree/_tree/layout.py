"""The arrays of a tree, and the checks that let the kernels trust them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.inputs.sources import MAX_COLUMNS
from .._data.targets import MAX_VALUES

LEAF, THRESHOLD, CATEGORY_SET = range(3)
EVERY_CHILD, NO_CHILD = -1, -2
MAX_NODES = 2**31 - 1

DTYPES = {
    "kind": "u1",
    "feature": "i4",
    "first_child": "i4",
    "n_children": "i4",
    "missing_child": "i4",
    "upper": "f8",
    "upper_remainder": "i2",
    "n_samples": "i4",
    "weight": "f8",
    "impurity": "f8",
    "category_start": "i8",
    "categories": "i4",
    "value_start": "i8",
    "value_index": "i4",
    "value_data": "f8",
}
PER_NODE = list(DTYPES)[:10]


def parents(first_child: NDArray[Any], n_children: NDArray[np.int32]) -> NDArray[np.int32]:
    """Each node's parent, or -1, given that runs of siblings do not overlap."""
    splits = np.flatnonzero(n_children)
    counts = n_children[splits]
    skipped = np.repeat(first_child[splits] - (np.cumsum(counts) - counts), counts)
    found = np.full(len(n_children), -1, np.int32)
    found[np.arange(len(skipped)) + skipped] = np.repeat(splits, counts)
    return found


def roots_of_nodes(sizes: NDArray[np.int64]) -> NDArray[np.int64]:
    """For trees of these sizes that are joined end to end, where each node's tree starts."""
    return np.repeat(np.cumsum(sizes) - sizes, sizes)


def run_lengths(starts: NDArray[np.int64], sizes: NDArray[np.int64]) -> NDArray[np.int64]:
    """By node of such trees, each of which has one more start than it has nodes."""
    return np.delete(np.diff(starts), np.cumsum(sizes + 1)[:-1] - 1)


def run_starts(lengths: NDArray[Any], sizes: NDArray[np.int64]) -> NDArray[np.int64]:
    """The inverse of `run_lengths`: for each tree, zero and then the running total."""
    starts = np.zeros(len(lengths) + len(sizes), np.int64)
    starts[np.arange(len(lengths)) + np.repeat(np.arange(len(sizes)), sizes) + 1] = lengths
    starts = np.cumsum(starts)
    starts -= np.repeat(starts[np.cumsum(sizes + 1) - sizes - 1], sizes + 1)
    return starts


def concatenate_ranges(starts: NDArray[np.int64], lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    """Ranges of indices, end to end."""
    indices = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    indices += np.arange(len(indices))
    return indices


def checked_copy(
    given: Mapping[str, NDArray[Any]],
    n_features: int,
    n_values: int,
    sizes: NDArray[np.int64] | None = None,
) -> dict[str, NDArray[Any]]:
    """Copy arrays, raising ValueError unless they describe a valid tree, or trees of ``sizes``."""
    _require(given.keys() == DTYPES.keys(), f"its arrays must be {', '.join(DTYPES)}")
    _require(
        0 < n_features <= MAX_COLUMNS and 0 < n_values <= MAX_VALUES,
        f"a size is out of range: n_features is from 1 to {MAX_COLUMNS:,}, "
        f"and n_values from 1 to {MAX_VALUES:,}",
    )
    _require(np.size(given["kind"]) <= MAX_NODES, f"it has over {MAX_NODES:,} nodes")
    arrays = {name: _copy(name, given[name]) for name in DTYPES}
    n_nodes = len(arrays["kind"])
    sizes = np.array([n_nodes]) if sizes is None else sizes
    _require((sizes > 0) & (sizes.sum() == n_nodes), "the number of nodes is out of range")
    for name in PER_NODE:
        _require(len(arrays[name]) == n_nodes, f"{name} must have one entry per node")
    parent = _check_shape(arrays, sizes)
    _check_statistics(arrays, n_values, sizes)
    _check_splits(arrays, parent, n_features)
    _check_bounds(arrays, parent)
    _check_categories(arrays, parent, sizes)
    return arrays


def _require(holds: Any, rule: str) -> None:
    if not np.all(holds):
        raise ValueError(f"invalid tree: {rule}")


def _copy(name: str, given: NDArray[Any]) -> NDArray[Any]:
    given = np.asarray(given)
    _require(given.ndim == 1 and given.dtype.kind in "iuf", f"{name} must be a row of numbers")
    with np.errstate(invalid="ignore"):
        copy = np.array(given, DTYPES[name])
    if copy.dtype != given.dtype:
        _require(np.array_equal(copy, given, equal_nan=True), f"{name} must fit {copy.dtype}")
    return copy


def _check_shape(arrays: dict[str, NDArray[Any]], sizes: NDArray[np.int64]) -> NDArray[np.int32]:
    """Returns each node's parent."""
    kind, n_children = arrays["kind"], arrays["n_children"]
    _require(kind <= CATEGORY_SET, "a node is of an unknown kind")
    _require(
        np.where(kind == LEAF, n_children == 0, n_children >= 2),
        "a split must have two children or more, and a leaf none",
    )
    _require(
        (kind != LEAF) | ((arrays["feature"] == -1) & (arrays["first_child"] == -1)),
        "a leaf's feature and first_child must be -1",
    )
    splits, roots = np.flatnonzero(n_children), roots_of_nodes(sizes)
    first = arrays["first_child"] + roots
    _require(first[splits] > splits, "children must come after their parent")
    rule = "every node but the root must have exactly one parent"
    _require((first + n_children <= roots + np.repeat(sizes, sizes))[splits], rule)
    _require(n_children.sum(dtype=np.int64) == len(kind) - len(sizes), rule)
    parent = parents(first, n_children)
    _require(np.count_nonzero(parent < 0) == len(sizes), rule)
    return parent


def _check_splits(
    arrays: dict[str, NDArray[Any]], parent: NDArray[np.int32], n_features: int
) -> None:
    is_split, missing_child = arrays["kind"] != LEAF, arrays["missing_child"]
    feature = arrays["feature"][is_split]
    _require((feature >= 0) & (feature < n_features), "a feature is out of range")
    _require(
        (missing_child >= NO_CHILD * is_split)
        & (missing_child < np.maximum(arrays["n_children"], 1)),
        "missing_child is out of range",
    )
    below = np.bincount(parent + 1, arrays["weight"], len(parent) + 1)[1:]
    below = below[missing_child == EVERY_CHILD]
    _require((below > 1e-300) & (below < np.inf), "children that are averaged must have weights")


def _check_bounds(arrays: dict[str, NDArray[Any]], parent: NDArray[np.int32]) -> None:
    upper, remainder = arrays["upper"], arrays["upper_remainder"]
    bounded = (arrays["kind"][parent] == THRESHOLD) & (parent >= 0)
    _require(np.isnan(upper) != bounded, "the children of thresholds, and only they, need a bound")
    is_large = np.isfinite(upper) & (np.abs(upper) >= 2**53)
    _require(is_large | (remainder == 0), "a small bound has a remainder")
    has_next = np.append(parent[:-1] == parent[1:], False)
    _require(upper[bounded & ~has_next] == np.inf, "a last child's bound must be infinity")
    i = np.flatnonzero(bounded & has_next)
    in_order = np.where(
        upper[i] == upper[i + 1], remainder[i] <= remainder[i + 1], upper[i] < upper[i + 1]
    )
    _require(in_order, "the bounds of siblings must not fall")


def _check_categories(
    arrays: dict[str, NDArray[Any]], parent: NDArray[np.int32], sizes: NDArray[np.int64]
) -> None:
    lengths = _check_runs(arrays, "category_start", "categories", 2**31 - 1, sizes)
    splits = np.repeat(parent, lengths)
    _require(
        (splits >= 0) & (arrays["kind"][splits] == CATEGORY_SET),
        "only the child of a category set can list categories",
    )
    pairs = np.sort(splits.astype(np.int64) << 32 | arrays["categories"])
    _require(pairs[:-1] < pairs[1:], "siblings must not list the same category")


def _check_statistics(
    arrays: dict[str, NDArray[Any]], n_values: int, sizes: NDArray[np.int64]
) -> None:
    lengths = _check_runs(arrays, "value_start", "value_index", n_values, sizes)
    _require(lengths, "a node has no value")
    _require(len(arrays["value_data"]) == len(arrays["value_index"]), "values lack their indices")
    _require(np.isfinite(arrays["value_data"]), "a value is not finite")
    for name in ("n_samples", "weight", "impurity"):
        _require((arrays[name] >= 0) & (arrays[name] < np.inf), f"{name} is negative or not finite")


def _check_runs(
    arrays: dict[str, NDArray[Any]], key: str, name: str, limit: int, sizes: NDArray[np.int64]
) -> NDArray[np.int64]:
    """Check one ascending run of indices per node, and return the runs' lengths."""
    starts, indices = arrays[key], arrays[name]
    rule = f"{key} must divide {name} among the nodes"
    _require(len(starts) == (sizes + 1).sum() and 0 <= starts.min() <= starts.max() < 2**40, rule)
    lengths, firsts = run_lengths(starts, sizes), starts[np.cumsum(sizes + 1) - sizes - 1]
    _require(
        not firsts.any() and lengths.min() >= 0 and lengths.sum(dtype=float) == len(indices), rule
    )
    _require((indices >= 0) & (indices < limit), f"{name} is out of range")
    begins_run = np.zeros(len(indices) + 1, bool)
    begins_run[np.cumsum(lengths)] = True
    _require(begins_run[1:-1] | (indices[:-1] < indices[1:]), f"{name} must ascend within a node")
    return lengths
