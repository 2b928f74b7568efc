"""A lossless form of the trees' arrays that compresses several times as well.

Numbers that follow from others become zeros, like numbers are put side by side, and each array is
stored by byte plane: the first byte of every number, then the second, and so on.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.tree.parent_statistics import xor_with_estimates
from .._tree.layout import DTYPES, LEAF, PER_NODE, roots_of_nodes, run_lengths, run_starts
from .._tree.tree_arrays import TreeArrays

_RUNS = {"category_count": "category_start", "value_count": "value_start"}
_LEAVES_FIRST = [name for name in PER_NODE if name not in ("kind", "upper")]
_PACKED_DTYPES = {name: dtype for name, dtype in DTYPES.items() if name not in _RUNS.values()}
_PACKED_DTYPES |= dict.fromkeys((*_RUNS, "sizes", "upper"), "i4") | {"bounds": "i8"}


def pack_trees(trees: TreeArrays) -> dict[str, NDArray[np.uint8]]:
    """Each array by byte and number."""
    arrays = trees.arrays | {"sizes": trees.sizes}
    arrays |= {count: run_lengths(arrays[start], trees.sizes) for count, start in _RUNS.items()}
    arrays |= {name: arrays[name].copy() for name in ("n_samples", "weight", "value_data")}
    _xor_with_estimates(arrays, restores=False)
    arrays["bounds"], arrays["upper"] = np.unique(arrays["upper"].view("i8"), return_inverse=True)
    for name, goes_first in _find_groups(arrays).items():
        arrays[name] = np.concatenate((arrays[name][goes_first], arrays[name][~goes_first]))
    return {name: _to_planes(arrays[name], dtype) for name, dtype in _PACKED_DTYPES.items()}


def unpack_trees(
    packed: dict[str, NDArray[Any]],
) -> tuple[dict[str, NDArray[Any]], NDArray[np.int64]]:
    """The arrays and sizes of the trees, which the caller has yet to check."""
    if packed.keys() != _PACKED_DTYPES.keys():
        raise ValueError(f"its packed arrays must be {', '.join(_PACKED_DTYPES)}")
    arrays = {name: _from_planes(packed[name], dtype) for name, dtype in _PACKED_DTYPES.items()}
    sizes = arrays["sizes"] = arrays["sizes"].astype(np.int64)
    if not _are_consistent(arrays):
        raise ValueError("its packed arrays do not match each other")
    for name, goes_first in _find_groups(arrays).items():
        grouped, arrays[name] = arrays[name], np.empty_like(arrays[name])
        n_first = np.count_nonzero(goes_first)
        arrays[name][goes_first], arrays[name][~goes_first] = grouped[:n_first], grouped[n_first:]
    arrays["upper"] = arrays["bounds"][arrays["upper"]].view("f8")
    _xor_with_estimates(arrays, restores=True)
    arrays |= {start: run_starts(arrays[count], sizes) for count, start in _RUNS.items()}
    return {name: arrays[name] for name in DTYPES}, sizes


def _are_consistent(arrays: dict[str, NDArray[Any]]) -> bool:
    """Whether unpacking stays within the arrays, and allocates in proportion to them."""
    sizes, counts, upper = arrays["sizes"], arrays["value_count"], arrays["upper"]
    return bool(
        len(sizes)
        and sizes.min() > 0
        and all(len(arrays[name]) == sizes.sum() for name in (*PER_NODE, *_RUNS))
        and counts.min() > 0
        and counts.sum(dtype=np.int64) == len(arrays["value_data"])
        and 0 <= upper.min() <= upper.max() < len(arrays["bounds"])
    )


def _find_groups(arrays: dict[str, NDArray[Any]]) -> dict[str, NDArray[np.bool_]]:
    """For each array that is stored in two parts, the entries of the first."""
    is_leaf = arrays["kind"] == LEAF
    is_odd = (np.arange(len(is_leaf)) - roots_of_nodes(arrays["sizes"])) % 2 == 1
    return dict.fromkeys(_LEAVES_FIRST, is_leaf) | {
        "upper": is_odd,  # the left children of a binary tree, which hold its thresholds
        "value_data": np.repeat(is_leaf, arrays["value_count"]),
    }


def _xor_with_estimates(arrays: dict[str, NDArray[Any]], restores: bool) -> None:
    lefts, n_nodes = arrays["first_child"] + roots_of_nodes(arrays["sizes"]), len(arrays["kind"])
    lefts *= (arrays["n_children"] == 2) & (lefts > np.arange(n_nodes)) & (lefts + 1 < n_nodes)
    starts = np.append(0, np.cumsum(arrays["value_count"], dtype=np.int64))
    n_samples = arrays["n_samples"].view(np.uint32)
    xor_with_estimates(lefts, starts, n_samples, arrays["weight"], arrays["value_data"], restores)


def _to_planes(array: NDArray[Any], dtype: str) -> NDArray[np.uint8]:
    return np.ascontiguousarray(array, "<" + dtype)[:, None].view(np.uint8).T


def _from_planes(planes: NDArray[Any], dtype: str) -> NDArray[Any]:
    if planes.dtype != np.uint8 or planes.shape[:-1] != (np.dtype(dtype).itemsize,):
        raise ValueError("a packed array does not have a row for each byte")
    return np.stack(list(planes), axis=1).view("<" + dtype).ravel()
