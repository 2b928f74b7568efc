"""Columns that are binned once, and then selected and joined for any number of fits."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._core.base.thread_pool import ThreadPool
from ..._core.boosting.binned_data import BinnedData, from_binned_columns
from ..._core.boosting.feature_groups import build_feature_groups
from ..._core.data.bin_mapper import BinMapper


class BinnedColumns(NamedTuple):
    """Bins by column and row, and their edges."""

    bins: NDArray[np.uint8]
    bin_mapper: BinMapper

    @classmethod
    def concatenate(cls, parts: Sequence["BinnedColumns"]) -> "BinnedColumns":
        """The columns of each part in turn."""
        bins, mappers = zip(*parts, strict=True)
        return cls(np.concatenate(bins), concatenate_edges(mappers))

    def select(self, kept: NDArray[np.intp]) -> "BinnedColumns":
        """Some columns, given in ascending order."""
        return BinnedColumns(self.bins[kept], select_edges(self.bin_mapper, kept))

    def to_binned_data(self) -> BinnedData:
        """Prepare the columns for building histograms. The result borrows them."""
        data = from_binned_columns(self.bins, self.bin_mapper)
        build_feature_groups(data, 1, ThreadPool(1))
        return data


def select_edges(bin_mapper: BinMapper, kept: NDArray[np.intp]) -> BinMapper:
    """The bin edges of some columns, given in ascending order."""
    starts, edges, remainders, categorical = bin_mapper.arrays
    is_kept = np.repeat(np.isin(np.arange(len(categorical)), kept), np.diff(starts))
    new_starts = np.append(0, np.cumsum(np.diff(starts)[kept]))
    return BinMapper(new_starts, edges[is_kept], remainders[is_kept], categorical[kept])


def concatenate_edges(bin_mappers: Sequence[BinMapper]) -> BinMapper:
    """The bin edges of each mapper's columns in turn."""
    starts, *others = zip(*(each.arrays for each in bin_mappers), strict=True)
    sizes = np.concatenate(list(map(np.diff, starts)))
    return BinMapper(np.append(0, np.cumsum(sizes)), *map(np.concatenate, others))
