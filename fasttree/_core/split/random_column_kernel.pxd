# The splits of random_split_kernel.pxd, one column at a time, with a row in each SIMD lane. That
# leaves no lane idle when few features are drawn, but the lanes must be added up for each column.
#
# - The node is SCALAR.
# - `values` is a ring buffer for the one column. NaN pads its last vector.
from libc.math cimport INFINITY, NAN

from ..base.fast_math cimport ceil_div
from ..base.simd_double cimport (
    N_LANES, SimdDouble, broadcast, load, maximum, minimum, store, where_nan,
)
from .node_stats cimport NodeStats, weight_at
from .random_split_kernel cimport (
    BATCH_COLUMNS, MAX_BUFFERED_ROWS, ROWS_PER_BLOCK, RandomSplitBatch, compute_proxies,
    draw_threshold, goes_left, lanes_go_left, read_column, start_batch,
)


cdef enum:
    RING_SIZE = MAX_BUFFERED_ROWS * BATCH_COLUMNS


cdef struct LaneSums:
    SimdDouble n_rows, weight, sum_y


cdef inline void evaluate_random_columns(
    RandomSplitBatch* batch, const NodeStats* stats
) noexcept nogil:
    cdef double[BATCH_COLUMNS] thresholds, missing_left
    cdef Py_ssize_t i
    start_batch(batch)
    for i in range(batch.n_columns):
        find_range(batch, stats, i)
        store(thresholds, broadcast(batch.thresholds[i]))
        store(missing_left, broadcast(batch.missing_left[i]))
        draw_threshold(
            broadcast(batch.lowest[i]), broadcast(batch.highest[i]), thresholds, missing_left
        )
        batch.thresholds[i], batch.missing_left[i] = thresholds[0], missing_left[0]
        sum_left_rows(batch, stats, i)
    for i in range(ceil_div(batch.n_columns, N_LANES)):
        compute_proxies(batch, stats, N_LANES * i)


cdef inline double* block_at(RandomSplitBatch* batch, size_t start) noexcept nogil:
    return <double*>batch.values + start % RING_SIZE


cdef inline Py_ssize_t read_rows(
    RandomSplitBatch* batch, const NodeStats* stats, Py_ssize_t column, Py_ssize_t start
) noexcept nogil:
    cdef Py_ssize_t n = min(stats.n_rows - start, <Py_ssize_t>ROWS_PER_BLOCK)
    cdef double* values = block_at(batch, start)
    store(values + (n - 1 & -N_LANES), broadcast(NAN))
    read_column(
        batch.columns[column], batch.seeds[column], stats.rows + start, n, stats.n_rows, values, 1
    )
    return n


cdef inline void find_range(
    RandomSplitBatch* batch, const NodeStats* stats, Py_ssize_t column
) noexcept nogil:
    cdef SimdDouble values, lowest = broadcast(INFINITY), highest = broadcast(-INFINITY)
    cdef SimdDouble one = broadcast(1.0), zero = broadcast(0.0), n_known = zero
    cdef double[2][BATCH_COLUMNS] lanes
    cdef Py_ssize_t i, n, start = 0
    while start < stats.n_rows:
        n = read_rows(batch, stats, column, start)
        for i in range(ceil_div(n, N_LANES)):
            values = load(block_at(batch, start) + N_LANES * i)
            lowest, highest = minimum(values, lowest), maximum(values, highest)
            n_known += where_nan(values, zero, one)
        start += ROWS_PER_BLOCK
    store(lanes[0], lowest)
    store(lanes[1], highest)
    for i in range(N_LANES):
        batch.lowest[column] = min(batch.lowest[column], lanes[0][i])
        batch.highest[column] = max(batch.highest[column], lanes[1][i])
    batch.n_missing[column] = stats.n_rows - add_lanes(n_known)


cdef inline void sum_left_rows(
    RandomSplitBatch* batch, const NodeStats* stats, Py_ssize_t column
) noexcept nogil:
    """Backwards, since the last rows are still buffered. Sums are exact in any order."""
    cdef SimdDouble threshold = broadcast(batch.thresholds[column]), zero = broadcast(0.0)
    cdef SimdDouble missing_left = broadcast(batch.missing_left[column]), values, left
    cdef LaneSums sums = LaneSums(zero, zero, zero)
    cdef const double* weights = stats.weights
    cdef const double* weighted_y = stats.weighted_y
    cdef Py_ssize_t i, start, stop = stats.n_rows & -N_LANES
    for i in range(stop, stats.n_rows):
        add_remainder_row(batch, stats, column, i)
    while stop:
        start = stop - 1 & -ROWS_PER_BLOCK
        if start + RING_SIZE < stats.n_rows:
            read_rows(batch, stats, column, start)
        for i in range((stop - start) // N_LANES):
            values = load(block_at(batch, start) + N_LANES * i)
            left = lanes_go_left(values, threshold, missing_left)
            sums.n_rows += left
            sums.sum_y += left * load(weighted_y + start + N_LANES * i)
            if weights != NULL:
                sums.weight += left * load(weights + start + N_LANES * i)
        stop = start
    batch.n_left[column] += add_lanes(sums.n_rows)
    batch.weights[column] += add_lanes(sums.n_rows if weights == NULL else sums.weight)
    batch.sum_y[column] += add_lanes(sums.sum_y)


cdef inline void add_remainder_row(
    RandomSplitBatch* batch, const NodeStats* stats, Py_ssize_t column, Py_ssize_t row
) noexcept nogil:
    cdef double left = goes_left(
        block_at(batch, row)[0], batch.thresholds[column], batch.missing_left[column]
    )
    batch.n_left[column] += left
    batch.weights[column] += left * weight_at(stats.weights, row)
    batch.sum_y[column] += left * stats.weighted_y[row]


cdef inline double add_lanes(SimdDouble vector) noexcept nogil:
    cdef double[BATCH_COLUMNS] lanes
    cdef Py_ssize_t i
    store(lanes, vector)
    for i in range(1, N_LANES):
        lanes[0] += lanes[i]
    return lanes[0]
