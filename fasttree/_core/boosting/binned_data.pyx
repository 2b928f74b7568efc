"""Bin a dataset for gradient boosting."""

cimport cython
from libc.string cimport memset

from ..base.arena cimport arena_alloc_or_raise, arena_free
from ..base.fast_math cimport ceil_div
from ..base.simd_double cimport round_up_8
from ..base.thread_pool cimport ThreadPool
from ..data.bin_search cimport MAX_BATCH_SIZE
from ..data.matrix cimport ColumnView, ExactValue, Matrix


@cython.final
cdef class BinnedData:
    """Starts with a feature for each column. `build_feature_groups` makes it ready for growing."""

    def __cinit__(self, BinMapper bin_mapper not None, Py_ssize_t n_rows, Py_ssize_t n_train):
        cdef Py_ssize_t column, size = (len(bin_mapper.categorical) + 1) * sizeof(BinnedFeature)
        cdef BinnedFeature* feature
        self.bin_mapper, self.n_columns = bin_mapper, len(bin_mapper.categorical)
        self.n_rows, self.n_train = n_rows, n_train
        self.features = <BinnedFeature*>memset(arena_alloc_or_raise(&self.arena, size), 0, size)
        for column in range(self.n_columns):
            feature = &self.features[column]
            feature.column, feature.n_bins = column, bin_mapper.count_edges(column) + 2
            feature.categorical = bin_mapper.categorical[column]

    def __dealloc__(self):
        arena_free(&self.arena)


def bin_matrices(list matrices not None, BinMapper bin_mapper not None, ThreadPool pool not None):
    """Bin a training matrix and then any validation matrices. They are all dense, or all CSC."""
    cdef Binner binner = Binner(matrices, bin_mapper)
    cdef Matrix matrix
    for matrix in matrices:
        binner.matrix = matrix
        with nogil:
            if matrix.sparse:
                pool.run(sparse_column_job, <void*>binner, matrix.n_columns)
            else:
                pool.run(tile_job, <void*>binner, ceil_div(matrix.n_rows, MAX_BATCH_SIZE))
        binner.first_row += matrix.n_rows
    with nogil:
        pool.run(count_job, <void*>binner.data, binner.data.n_columns)
    pool.raise_if_stopped()
    return binner.data


def from_binned_columns(const uint8_t[:, ::1] columns, BinMapper bin_mapper not None):
    """Borrow training rows that are already binned, of shape (columns, rows)."""
    cdef BinnedData data = BinnedData(bin_mapper, columns.shape[1], columns.shape[1])
    cdef Py_ssize_t column
    data.borrowed = columns
    with nogil:
        for column in range(data.n_columns):
            data.features[column].bins = <uint8_t*>&columns[column, 0]
            count_bins(&data.features[column], data.n_train)
    return data


def select_columns(BinnedData data not None, const uint8_t[::1] is_selected):
    """Borrow some columns of a dataset that has its groups. The result does not have any yet."""
    cdef BinnedData selection = BinnedData(data.bin_mapper, data.n_rows, data.n_train)
    cdef Py_ssize_t i
    selection.borrowed = data
    for i in range(data.n_features):  # the others have no rows, and so cannot be split
        if is_selected[data.features[i].column]:
            selection.features[data.features[i].column] = data.features[i]
    return selection


def make_histogram_layout(BinMapper bin_mapper not None):
    """A dataset with no rows, whose histogram has every column in order."""
    cdef BinnedData data = BinnedData(bin_mapper, 0, 0)
    cdef Py_ssize_t column
    for column in range(data.n_columns):
        data.features[column].rank, data.features[column].offset = column, data.histogram_size
        data.histogram_size += round_up_8(data.features[column].n_bins)
    data.n_features = data.n_columns
    return data


@cython.final
@cython.internal
cdef class Binner:
    cdef BinnedData data
    cdef Matrix matrix
    cdef Py_ssize_t first_row  # of that matrix

    def __cinit__(self, list matrices, BinMapper bin_mapper):
        cdef Matrix matrix, train = matrices[0]
        cdef Py_ssize_t column, size, n_rows = sum([matrix.n_rows for matrix in matrices])
        cdef BinnedFeature* feature
        self.data = BinnedData(bin_mapper, n_rows, train.n_rows)
        for column in range(self.data.n_columns):
            feature, size = &self.data.features[column], 0
            for matrix in matrices:
                size += matrix.view(column).length
            if train.sparse:
                feature.common_bin = bin_mapper.value_to_bin(column, ExactValue(0, 0))
                feature.rows = <uint32_t*>arena_alloc_or_raise(&self.data.arena, 4 * size)
            feature.bins = <uint8_t*>arena_alloc_or_raise(&self.data.arena, size)

    cdef void bin_tile(self, Py_ssize_t start) noexcept nogil:
        cdef Py_ssize_t column, n = min(self.matrix.n_rows - start, <Py_ssize_t>MAX_BATCH_SIZE)
        for column in range(self.matrix.n_columns):
            self.data.bin_mapper.values_to_bins(
                column, &self.matrix.views[column], start, n,
                self.data.features[column].bins + self.first_row + start,
            )

    cdef void bin_sparse_column(self, BinnedFeature* feature) noexcept nogil:
        cdef ColumnView view = self.matrix.view(feature.column)
        cdef uint8_t[MAX_BATCH_SIZE] bins
        cdef Py_ssize_t i, n, start = 0
        while start < view.length:
            n = min(view.length - start, <Py_ssize_t>MAX_BATCH_SIZE)
            self.data.bin_mapper.values_to_bins(feature.column, &view, start, n, bins)
            for i in range(n):
                feature.bins[feature.n_stored] = bins[i]
                feature.rows[feature.n_stored] = self.first_row + view.indices[start + i]
                feature.n_stored += bins[i] != feature.common_bin
            start += n


cdef void count_bins(BinnedFeature* feature, Py_ssize_t n_train) noexcept nogil:
    """Set `radix`, `n_uncommon` and, in a dense column, `common_bin`."""
    cdef int32_t[4][256] counts  # four copies, so that runs of one bin do not stall on a counter
    cdef Py_ssize_t i, count, max_count = 0
    if feature.rows != NULL:
        feature.radix = feature.common_bin + 1
        while feature.n_uncommon < feature.n_stored and feature.rows[feature.n_uncommon] < n_train:
            feature.radix = max(feature.radix, feature.bins[feature.n_uncommon] + 1)
            feature.n_uncommon += 1
        return
    memset(counts, 0, sizeof(counts))
    for i in range(n_train):
        counts[i & 3][feature.bins[i]] += 1
    for i in range(feature.n_bins):
        count = counts[0][i] + counts[1][i] + counts[2][i] + counts[3][i]
        if count:
            feature.radix = i + 1
        if count > max_count:
            max_count, feature.common_bin = count, i
    feature.n_uncommon = n_train - max_count


cdef void tile_job(void* binner, Py_ssize_t tile, int _thread_id) noexcept nogil:
    (<Binner>binner).bin_tile(tile * MAX_BATCH_SIZE)


cdef void sparse_column_job(void* binner, Py_ssize_t column, int _thread_id) noexcept nogil:
    (<Binner>binner).bin_sparse_column(&(<Binner>binner).data.features[column])


cdef void count_job(void* data, Py_ssize_t column, int _thread_id) noexcept nogil:
    count_bins(&(<BinnedData>data).features[column], (<BinnedData>data).n_train)
