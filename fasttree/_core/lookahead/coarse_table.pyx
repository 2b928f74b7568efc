"""The smaller tables on which the lookahead search runs: fewer columns, rows and thresholds."""

cimport cython
from libc.stdint cimport int32_t

import numpy as np

from ..base.radix_sort cimport SortedEntry, code_of, make_entry, position_of, sort_in_range
from ..data.encoded_table cimport NO_CODE, EncodedColumn, code_at
from ..data.matrix cimport Matrix
from ..split.splitter cimport Splitter
from ..split.targets cimport TargetData, Targets, row_weight

from ..data.encoder import encode


def select_features(Splitter splitter not None, Targets targets not None, list features):
    """A splitter for a dense table of some columns of another's, in the "ranks" layout.

    The other's table must be in that layout too, unless it is sparse.
    """
    cdef Matrix matrix = splitter.table.matrix
    if len(features) == matrix.n_columns and not matrix.sparse:
        return Splitter(splitter.table, targets, splitter.pool, len(features), None)
    table = encode(matrix.select_columns(features).to_dense(), splitter.pool, "ranks")
    return Splitter(table, targets, splitter.pool, len(features), None)


@cython.final
cdef class CoarseTable:
    """Some `rows` of the splitter's table. `targets` are theirs, and give their weights."""

    def __cinit__(
        self, Splitter splitter not None, const uint32_t[::1] rows, Targets targets not None
    ):
        cdef Py_ssize_t i, n_rows = len(rows), n_columns = splitter.table.n_columns
        cdef const EncodedColumn* columns = splitter.table.columns
        cdef int32_t[:, ::1] values = np.empty((n_columns, n_rows), np.int32)
        cdef SortedEntry[::1] scratch = np.empty(splitter.pool.n_threads * 2 * n_rows, np.uint64)
        self.exact_codes = np.empty((n_columns, n_rows), np.uint32)
        cdef Binning binning = Binning(
            columns, &rows[0], n_rows, &targets.data, &values[0, 0], &self.exact_codes[0, 0],
            &scratch[0],
        )
        with nogil:
            splitter.pool.run(bin_column_job, &binning, n_columns)
        splitter.pool.raise_if_stopped()
        matrix = Matrix.from_columns(n_rows, [
            (column, None, True) if columns[i].view.categorical else (column, column < 0, False)
            for i, column in enumerate(values.base)
        ])
        table = encode(matrix, splitter.pool, "ranks")
        self.splitter = Splitter(table, targets, splitter.pool, n_columns, None)

    cdef void to_exact(self, Split* split, uint32_t* categories) noexcept nogil:
        cdef const uint32_t* exact_codes = &self.exact_codes[split.feature, 0]
        cdef Py_ssize_t i
        if split.categories != NULL:
            for i in range(split.n_categories):
                categories[i] = exact_codes[split.categories[i]]
            split.categories = categories
        elif split.point.high != NO_CODE:
            split.point.low = exact_codes[split.point.low]
            split.point.high = split.point.low + 1


cdef struct Binning:
    const EncodedColumn* columns
    const uint32_t* rows
    Py_ssize_t n_rows
    const TargetData* targets
    int32_t* values  # by column and row: the code, or -1 if it is missing
    uint32_t* exact_codes
    SortedEntry* scratch  # two for each thread and row


cdef void bin_column_job(void* context, Py_ssize_t feature, int thread_id) noexcept nogil:
    """A bin ends once it has its share of the weight that is left, or if values are few."""
    cdef const Binning* binning = <Binning*>context
    cdef const EncodedColumn* column = &binning.columns[feature]
    cdef Py_ssize_t i, n = 0, n_rows = binning.n_rows, n_distinct = 0, bin = 0, n_bins_left
    cdef SortedEntry* entries = binning.scratch + 2 * n_rows * thread_id
    cdef int32_t* values = binning.values + feature * n_rows
    cdef uint32_t code, highest = 0
    cdef double weight_left = 0, weight = 0
    for i in range(n_rows):
        code, values[i] = code_at(column.codes, binning.rows[i]), -1
        if code != column.missing_code:
            entries[n], n, highest = make_entry(code, i), n + 1, max(highest, code)
            weight_left += row_weight(binning.targets, i)
    if n == 0:
        return
    entries = sort_in_range(entries, entries + n_rows, n, 0, highest)
    for i in range(1, n):
        n_distinct += code_of(entries[i]) != code_of(entries[i - 1])
    for i in range(n):
        code, values[position_of(entries[i])] = code_of(entries[i]), bin
        binning.exact_codes[feature * n_rows + bin] = code
        weight += row_weight(binning.targets, position_of(entries[i]))
        if i + 1 == n or code_of(entries[i + 1]) == code:
            continue
        n_bins_left = MAX_BINS - bin
        if column.view.categorical or n_distinct < n_bins_left or (
            n_bins_left > 1 and weight >= weight_left / n_bins_left
        ):
            bin, weight_left, weight = bin + 1, weight_left - weight, 0
        n_distinct -= 1
