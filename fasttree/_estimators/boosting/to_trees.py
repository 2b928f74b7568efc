"""From the nodes that boosters record to a stack of trees."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._core.data.bin_mapper import BinMapper
from ..._tree.layout import CATEGORY_SET, DTYPES, THRESHOLD, run_starts
from ..._tree.tree_arrays import TreeArrays


def interleave(models: Sequence[NDArray[Any]], n_rounds: int, n_outputs: int) -> NDArray[Any]:
    """The nodes of the first rounds of some models: by round, then by model."""
    if len(models) == 1:
        roots = np.append(np.flatnonzero(models[0]["node_id"] == 0), len(models[0]))
        return models[0][: roots[n_rounds * n_outputs]]
    rounds = [(np.cumsum(nodes["node_id"] == 0) - 1) // n_outputs for nodes in models]
    rounds = [each[each < n_rounds] for each in rounds]
    model_of_node = np.repeat(np.arange(len(models)), list(map(len, rounds)))
    model_of_node = model_of_node[np.argsort(np.concatenate(rounds), kind="stable")]
    joined = np.empty(len(model_of_node), f"V{models[0].itemsize}")  # quicker to copy than fields
    for i, nodes in enumerate(models):
        joined[model_of_node == i] = nodes[: len(rounds[i])].view(joined.dtype)
    return joined.view(models[0].dtype)


def stack_of(
    nodes: NDArray[Any],
    bin_mapper: BinMapper,
    features: NDArray[Any],
    shape: tuple[int, int],
    share: float,
) -> TreeArrays:
    """``features`` renumbers the columns, ``shape`` is a tree's, and ``share`` scales values."""
    starts, edges, remainders, categorical = bin_mapper.arrays
    place, first_child = nodes["node_id"].copy(), nodes["first_child"].copy()
    tree = np.cumsum(place == 0) - 1
    sizes, tests = np.bincount(tree), np.flatnonzero(first_child)
    lefts, columns = tests - place[tests] + first_child[tests], nodes["column"][tests]
    is_set = categorical[columns] > 0

    arrays = {name: np.zeros(len(nodes), DTYPES[name]) for name in ("kind", "upper_remainder")}
    arrays["kind"][tests] = np.where(is_set, CATEGORY_SET, THRESHOLD)
    arrays["upper"] = np.full(len(nodes), np.nan)
    bounded, cut_columns = lefts[~is_set], columns[~is_set]
    arrays["upper"][bounded] = arrays["upper"][bounded + 1] = np.inf
    edge = starts[cut_columns] + nodes["bin"][tests[~is_set]]
    is_finite = edge < starts[cut_columns + 1]
    arrays["upper"][bounded[is_finite]] = edges[edge[is_finite]]
    arrays["upper_remainder"][bounded[is_finite]] = remainders[edge[is_finite]]

    n_listed, arrays["categories"] = _list_categories(
        nodes, tests[is_set], lefts[is_set], bin_mapper
    )
    arrays["category_start"] = run_starts(n_listed, sizes)
    arrays["value_start"] = run_starts(np.ones(len(nodes), np.int64), sizes)
    arrays |= {
        "feature": np.append(features, -1)[nodes["column"]],
        "first_child": np.where(first_child, first_child, -1),
        "n_children": 2 * (first_child > 0),
        "missing_child": nodes["missing_side"],
        "n_samples": nodes["n_rows"],
        "weight": nodes["weight"],
        "impurity": nodes["gain"] / nodes["weight"],
        "value_index": tree % shape[1],
        "value_data": nodes["value"] * share,
    }
    contiguous = {name: np.ascontiguousarray(arrays[name], DTYPES[name]) for name in DTYPES}
    return TreeArrays(contiguous, sizes, *shape)


def _list_categories(
    nodes: NDArray[Any], tests: NDArray[np.intp], lefts: NDArray[np.intp], bin_mapper: BinMapper
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    starts, edges = bin_mapper.arrays[:2]
    order = np.argsort(lefts)
    tests, lefts = tests[order], lefts[order]
    flags = np.unpackbits(nodes["left_bins"][tests], bitorder="little").view(bool)
    which, bins = np.divmod(np.flatnonzero(flags), 256)
    columns = nodes["column"][tests][which]
    has_name = starts[columns] + bins < starts[columns + 1]
    n_listed = np.bincount(lefts[which[has_name]], minlength=len(nodes))
    return n_listed, edges[(starts[columns] + bins)[has_name]]
