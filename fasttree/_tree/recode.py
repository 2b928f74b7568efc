"""Restate trees and derived features for a schema whose columns have gained categories.

``earlier_codes`` are those of `find_earlier_codes`. Every row reaches the same nodes as before.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._data.features.generated import GeneratedFeatures
from .._data.features.target_encoding import DerivedFeatures
from .layout import concatenate_ranges, run_starts
from .tree_arrays import TreeArrays

EarlierCodes: TypeAlias = Mapping[int, NDArray[np.int32]]


def recode_trees(trees: TreeArrays, earlier_codes: EarlierCodes) -> TreeArrays:
    """Each node lists the categories that were read as one that it listed."""
    if not earlier_codes:
        return trees
    counts, columns = trees.category_counts(), trees.category_features()
    nodes = np.repeat(np.arange(len(counts)), counts)
    entries = nodes << 32 | trees.arrays["categories"]
    parts = [entries[~np.isin(columns, list(earlier_codes))]]
    for column, earlier in earlier_codes.items():
        own = entries[columns == column]
        sources, codes = _find_later_codes(own & 0xFFFFFFFF, earlier)
        parts.append(own[sources] >> 32 << 32 | codes)
    nodes, categories = np.divmod(np.sort(np.concatenate(parts)), 1 << 32)
    starts = run_starts(np.bincount(nodes, minlength=len(counts)), trees.sizes)
    lists: dict[str, NDArray[Any]] = {
        "category_start": starts,
        "categories": categories.astype(np.int32),
    }
    return replace(trees, arrays=trees.arrays | lists)


def recode_encodings(derived: DerivedFeatures, earlier_codes: EarlierCodes) -> DerivedFeatures:
    """Each key has the values of the key that it was read as."""
    all_keys, all_values = [], []
    for table, columns in enumerate(derived.sources.tolist()):
        first, stop = derived.starts[table : table + 2]
        rows, keys = np.arange(first + 1, stop), derived.keys[first + 1 : stop]
        for shift, column in zip((0, 31), columns, strict=True):
            if column in earlier_codes:  # a key's part is 0 if missing, or else the code plus 1
                parts = keys >> shift & 0x7FFFFFFF
                earlier = np.where(earlier_codes[column] < 0, -1, earlier_codes[column] + 1)
                sources, later = _find_later_codes(parts, np.append(np.int64(0), earlier))
                rows, keys = rows[sources], keys[sources] + (later - parts[sources] << shift)
        all_keys.append(np.append(-1, keys))
        all_values.append(derived.values[np.append(first, rows)])
    return DerivedFeatures.from_tables(derived.sources, all_keys, all_values)


def recode_generated(
    generated: GeneratedFeatures | None, earlier_codes: EarlierCodes
) -> GeneratedFeatures | None:
    """Each category has the mean of the category that it was read as."""
    if generated is None or not earlier_codes:
        return generated
    tables = [
        np.append(each.table, each.fills[-1])[earlier_codes[each.columns[-1]]]
        if each.columns[-1] in earlier_codes
        else each.table
        for each in generated
    ]
    starts = np.cumsum([0, *map(len, tables)], dtype=np.int64)
    return replace(generated, table_starts=starts, tables=np.concatenate(tables))


def _find_later_codes(
    codes: NDArray[Any], earlier: NDArray[Any]
) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
    """Each position in ``codes``, once with each later code that was read as the code there."""
    order = np.argsort(earlier, kind="stable").astype(np.int64)
    starts, stops = (np.searchsorted(earlier[order], codes, side) for side in ("left", "right"))
    positions = np.repeat(np.arange(len(codes)), stops - starts)
    return positions, order[concatenate_ranges(starts, stops - starts)]
