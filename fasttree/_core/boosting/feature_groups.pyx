"""Feature groups: row-major copies of the bins, laid out so that a row takes few additions.

See binned_data.pxd for the layout. It changes the speed of building histograms, and never a tree.
"""

from libc.math cimport log
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

import numpy as np

from ..base.arena cimport arena_alloc_aligned, arena_alloc_or_raise
from ..base.fast_math cimport ceil_div
from ..base.fast_paths cimport fast_paths
from ..base.simd_double cimport round_up_8
from ..base.thread_pool cimport ThreadPool
from .binned_data cimport MAX_GROUP_WIDTH, BinnedData, BinnedFeature, FeatureGroup, stride_for_width

cdef enum:
    TILE_ROWS = 512
    MIN_ROWS_PER_PACKED_BIN = 64  # a packed byte's histogram has to be unpacked at every node

cdef double SPARSE_ROW_COST = 6, SPARSE_ENTRY_COST = 2  # relative to the addition of a dense byte


def build_feature_groups(
    BinnedData data not None, Py_ssize_t min_samples_leaf, ThreadPool pool not None
):
    """Drop the columns that cannot be split, and arrange the others in groups."""
    cdef Py_ssize_t i, max_packed_bins = min(max(data.n_train // MIN_ROWS_PER_PACKED_BIN, 4), 256)
    cdef BinnedFeature* columns = data.features
    dense, sparse = choose_storage(data, max_packed_bins, min_samples_leaf)
    data.features = <BinnedFeature*>arena_alloc_or_raise(
        &data.arena, (len(dense) + len(sparse) + 1) * sizeof(BinnedFeature)
    )
    data.groups = <FeatureGroup*>arena_alloc_or_raise(
        &data.arena, (len(dense) // MAX_GROUP_WIDTH + 2) * sizeof(FeatureGroup)
    )
    n_bytes = pack(data, columns, dense, max_packed_bins if fast_paths.feature_packing else 0)
    add_dense_groups(data, n_bytes)
    for i in sparse:
        add_feature(data, &columns[i]).multiplier = 1
        data.additions_per_row += <double>columns[i].n_uncommon / data.n_train
    data.features[data.n_features].offset = data.histogram_size
    with nogil:
        pool.run(fill_job, <void*>data, ceil_div(data.n_train, TILE_ROWS))
    pool.raise_if_stopped()
    if len(sparse):
        add_sparse_group(data, len(dense))


def find_splittable(bin_counts, Py_ssize_t min_samples_leaf):
    """The columns that `build_feature_groups` would keep, given row counts by column and bin."""
    n_uncommon = bin_counts.sum(axis=1) - bin_counts.max(axis=1)
    return np.flatnonzero([is_splittable(n, min_samples_leaf) for n in n_uncommon])


cdef inline bint is_splittable(Py_ssize_t n_uncommon, Py_ssize_t min_samples_leaf) noexcept:
    """Every split has a side without the common bin, and that side has to fill a leaf."""
    return n_uncommon >= min_samples_leaf


cdef tuple choose_storage(BinnedData data, Py_ssize_t max_packed_bins, Py_ssize_t min_samples_leaf):
    """The splittable columns to store densely, by ascending radix, and those to store sparsely."""
    cdef double[::1] savings = np.zeros(data.n_columns)  # per row, if the column is sparse
    cdef int64_t[::1] radices = np.zeros(data.n_columns, np.int64)
    cdef Py_ssize_t i, n_kept = 0
    for i in range(data.n_columns):
        if is_splittable(data.features[i].n_uncommon, min_samples_leaf):
            data.features[i].rank, n_kept = n_kept, n_kept + 1
            radices[i] = data.features[i].radix
            savings[i] = min(log(radices[i]) / log(max_packed_bins), 1.0) - (
                SPARSE_ENTRY_COST * data.features[i].n_uncommon / data.n_train
            )
    has_sparse_group = fast_paths.sparse_groups and savings.base.clip(0).sum() > SPARSE_ROW_COST
    is_sparse = (savings.base > 0) & has_sparse_group
    dense = np.flatnonzero(radices.base * ~is_sparse)
    return dense[np.argsort(radices.base[dense], kind="stable")], np.flatnonzero(is_sparse)


cdef Py_ssize_t pack(
    BinnedData data, const BinnedFeature* columns, const Py_ssize_t[::1] dense, Py_ssize_t max_bins
) except -1:
    """Give each byte the largest feature left, and the smallest that fit. Counts the bytes."""
    cdef Py_ssize_t i, first, size, low = 0, high = dense.shape[0] - 1, n_bytes = 0
    while low <= high:
        first, size = data.n_features, add_dense_feature(data, &columns[dense[high]]).radix
        high, n_bytes = high - 1, n_bytes + 1
        while low <= high and size * columns[dense[low]].radix <= max_bins:
            size *= add_dense_feature(data, &columns[dense[low]]).radix
            low += 1
        for i in range(first, data.n_features):
            size //= data.features[i].radix
            data.features[i].multiplier = size
    return n_bytes


cdef BinnedFeature* add_feature(BinnedData data, const BinnedFeature* column) except NULL:
    cdef BinnedFeature* feature = &data.features[data.n_features]
    if data.histogram_size >> 30:
        raise ValueError("X has too many columns, or bins in them, for gradient boosting")
    feature[0] = column[0]
    feature.offset = data.histogram_size
    data.n_features += 1
    data.histogram_size += round_up_8(feature.n_bins)
    return feature


cdef BinnedFeature* add_dense_feature(BinnedData data, const BinnedFeature* column) except NULL:
    cdef BinnedFeature* feature = add_feature(data, column)
    cdef Py_ssize_t i
    if column.rows != NULL:
        feature.bins, feature.rows = <uint8_t*>arena_alloc_or_raise(&data.arena, data.n_rows), NULL
        memset(feature.bins, feature.common_bin, data.n_rows)
        for i in range(column.n_stored):
            feature.bins[column.rows[i]] = column.bins[i]
    return feature


cdef int add_dense_groups(BinnedData data, Py_ssize_t n_bytes) except -1:
    """Divide the bytes among groups of nearly equal width."""
    cdef Py_ssize_t i, first, width, stride, stop = 0
    cdef uint8_t* dense
    data.n_groups, data.additions_per_row = ceil_div(n_bytes, MAX_GROUP_WIDTH), n_bytes
    for i in range(data.n_groups):
        first, width = stop, (n_bytes + i) // data.n_groups
        for _ in range(width):
            while data.features[stop].multiplier > 1:
                stop += 1
            stop += 1
        stride = stride_for_width(width)
        dense = <uint8_t*>arena_alloc_aligned(&data.arena, data.n_train * stride + 3)
        if dense == NULL:
            raise MemoryError
        data.groups[i] = FeatureGroup(first, stop - first, width, stride, dense, NULL, NULL)
    return 0


cdef void fill_job(void* data, Py_ssize_t tile, int _thread_id) noexcept nogil:
    cdef Py_ssize_t i, start = tile * TILE_ROWS
    cdef Py_ssize_t n = min((<BinnedData>data).n_train - start, <Py_ssize_t>TILE_ROWS)
    for i in range((<BinnedData>data).n_groups):
        fill_tile((<BinnedData>data).groups[i], (<BinnedData>data).features, start, n)


cdef void fill_tile(
    FeatureGroup group, const BinnedFeature* features, Py_ssize_t start, Py_ssize_t n
) noexcept nogil:
    cdef uint8_t[TILE_ROWS] packed
    cdef const BinnedFeature* feature = features + group.first_feature
    cdef const uint8_t* digits
    cdef uint8_t radix
    cdef Py_ssize_t byte, i
    for byte in range(group.width):
        memcpy(packed, feature.bins + start, n)
        while feature.multiplier > 1:
            feature += 1
            digits, radix = feature.bins + start, feature.radix
            for i in range(n):
                packed[i] = packed[i] * radix + digits[i]
        for i in range(n):
            group.dense[(start + i) * group.stride + byte] = packed[i]
        feature += 1


cdef int add_sparse_group(BinnedData data, Py_ssize_t first) except -1:
    """Transpose the features from `first` on into CSR form, by counting and then filling."""
    cdef Py_ssize_t i, n_rows = data.n_train, base = data.features[first].offset
    cdef int64_t* indptr = <int64_t*>arena_alloc_or_raise(&data.arena, 8 * (n_rows + 2))
    cdef uint32_t* indices
    memset(indptr, 0, 8 * (n_rows + 2))
    for i in range(first, data.n_features):
        scatter_rows(data.features[i], n_rows, indptr + 2, NULL, 0)
    for i in range(n_rows):
        indptr[i + 2] += indptr[i + 1]
    indices = <uint32_t*>arena_alloc_or_raise(&data.arena, 4 * indptr[n_rows + 1])
    for i in range(first, data.n_features):
        scatter_rows(data.features[i], n_rows, indptr + 1, indices, data.features[i].offset - base)
    data.groups[data.n_groups] = FeatureGroup(
        first, data.n_features - first, 0, 0, NULL, indptr, indices
    )
    data.n_groups += 1
    return 0


cdef void scatter_rows(
    BinnedFeature feature, Py_ssize_t n_rows, int64_t* cursors, uint32_t* indices, uint32_t offset
) noexcept nogil:
    """Advance the cursor of each row outside the common bin, and write to `indices` if given."""
    cdef Py_ssize_t i, row
    for i in range(n_rows if feature.rows == NULL else feature.n_uncommon):
        row = i if feature.rows == NULL else feature.rows[i]
        if feature.bins[i] != feature.common_bin:
            if indices != NULL:
                indices[cursors[row]] = offset + feature.bins[i]
            cursors[row] += 1
