"""Convert the node records of boosters to tree arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._core.data.bin_mapper import BinMapper
from ..._data.schema import Schema
from ..._tree.layout import CATEGORY_SET, DTYPES, THRESHOLD, run_starts
from ..._tree.tree_arrays import TreeArrays
from .precision import round_to_single


def interleave_models(
    models: Sequence[NDArray[Any]], n_rounds: int, trees_per_round: int
) -> NDArray[Any]:
    """The records of some models' first rounds: by round, then by model."""
    if len(models) == 1:
        roots = np.append(np.flatnonzero(models[0]["node_id"] == 0), len(models[0]))
        return models[0][: roots[n_rounds * trees_per_round]]
    rounds = [(np.cumsum(nodes["node_id"] == 0) - 1) // trees_per_round for nodes in models]
    rounds = [each[each < n_rounds] for each in rounds]
    model_of_node = np.repeat(np.arange(len(models)), list(map(len, rounds)))
    model_of_node = model_of_node[np.argsort(np.concatenate(rounds), kind="stable")]
    joined = np.empty(len(model_of_node), f"V{models[0].itemsize}")  # quicker to copy than fields
    for i, nodes in enumerate(models):
        joined[model_of_node == i] = nodes[: len(rounds[i])].view(joined.dtype)
    return joined.view(models[0].dtype)


def records_to_trees(
    nodes: NDArray[Any],
    bin_mapper: BinMapper,
    schema: Schema,
    features: Sequence[int],
    n_outputs: int = 1,
    n_models: int = 1,
) -> TreeArrays:
    """``features`` gives the schema's column for each binned one. The models are averaged."""
    starts, edges, remainders, categorical = bin_mapper.arrays
    node_id, first_child = nodes["node_id"].copy(), nodes["first_child"].copy()
    tree = np.cumsum(node_id == 0) - 1
    sizes, splits = np.bincount(tree), np.flatnonzero(first_child)
    lefts, columns = splits - node_id[splits] + first_child[splits], nodes["column"][splits]
    is_set = categorical[columns] > 0

    arrays = {name: np.zeros(len(nodes), DTYPES[name]) for name in ("kind", "upper_remainder")}
    arrays["kind"][splits] = np.where(is_set, CATEGORY_SET, THRESHOLD)
    arrays["upper"] = np.full(len(nodes), np.nan)
    numeric_lefts, numeric_columns = lefts[~is_set], columns[~is_set]
    arrays["upper"][numeric_lefts] = arrays["upper"][numeric_lefts + 1] = np.inf
    edge = starts[numeric_columns] + nodes["bin"][splits[~is_set]]
    is_finite = edge < starts[numeric_columns + 1]
    arrays["upper"][numeric_lefts[is_finite]] = edges[edge[is_finite]]
    arrays["upper_remainder"][numeric_lefts[is_finite]] = remainders[edge[is_finite]]

    counts, arrays["categories"] = _list_categories(
        nodes, splits[is_set], lefts[is_set], bin_mapper
    )
    arrays["category_start"] = run_starts(counts, sizes)
    if "values" in (nodes.dtype.names or ()):  # vector leaves
        values, outputs = nodes["values"], np.tile(np.arange(n_outputs, dtype=np.int32), len(nodes))
    else:
        values, outputs = nodes["value"][:, None], tree % n_outputs
    arrays["value_start"] = run_starts(np.full(len(nodes), values.shape[1]), sizes)
    arrays |= {
        "feature": np.append(features, -1)[nodes["column"]],
        "first_child": np.where(first_child, first_child, -1),
        "n_children": 2 * (first_child > 0),
        "missing_child": nodes["missing_side"],
        "n_samples": nodes["n_rows"],
        "weight": nodes["weight"],
        "impurity": round_to_single(nodes["gain"] / nodes["weight"]),
        "value_index": outputs,
        "value_data": (values * (1 / n_models)).ravel(),
    }
    contiguous = {name: np.ascontiguousarray(arrays[name], DTYPES[name]) for name in DTYPES}
    return TreeArrays(contiguous, sizes, schema.n_columns, n_outputs)


def _list_categories(
    nodes: NDArray[Any], splits: NDArray[np.intp], lefts: NDArray[np.intp], bin_mapper: BinMapper
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """The number of categories that each node lists, and the categories of all in turn."""
    starts, edges = bin_mapper.arrays[:2]
    order = np.argsort(lefts)
    splits, lefts = splits[order], lefts[order]
    goes_left = np.unpackbits(nodes["left_bins"][splits], bitorder="little").view(bool)
    which, bins = np.divmod(np.flatnonzero(goes_left), 256)
    columns = nodes["column"][splits][which]
    is_category = starts[columns] + bins < starts[columns + 1]
    counts = np.bincount(lefts[which[is_category]], minlength=len(nodes))
    return counts, edges[(starts[columns] + bins)[is_category]]
