# Extra-trees kernel: one random split for each of a batch of columns, one column per SIMD lane.
#
# The node's seed gives each feature a seed. That gives a threshold, uniform between the node's
# minimum and maximum, and a side for missing values. Each category, missing included, is treated
# as a random number. The kernel then sums the rows that go left.
#
# - Columns are not PRESORTED.
# - If all the known values are equal, they go left and the missing ones right.
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint32_t, uint64_t

from ..base.random cimport splitmix64, uniform_double
from ..base.simd_double cimport (
    N_LANES, SimdDouble, broadcast, load, maximum, minimum, store, where_less, where_nan,
)
from ..data.encoded_table cimport (
    BYTE_CODES, RAW, CodeView, EncodedColumn, code_at, codes_for_node, view_for_node,
)
from ..data.matrix cimport FLOAT32, FLOAT64, ColumnView, double_at, is_unmasked
from .criteria cimport GINI
from .node_stats cimport MULTICLASS, SCALAR, NodeStats, StatsKind, weight_at


cdef enum:
    BATCH_COLUMNS = 8
    ROWS_PER_BLOCK = 128  # stay in the L1 cache while each column is read
    MAX_BUFFERED_ROWS = 8192  # a ring buffer; a larger node's earlier rows are read twice


cdef struct RandomSplitBatch:
    double[MAX_BUFFERED_ROWS][BATCH_COLUMNS] values
    # Output, by column:
    double[BATCH_COLUMNS] lowest
    double[BATCH_COLUMNS] highest
    double[BATCH_COLUMNS] thresholds
    double[BATCH_COLUMNS] missing_left  # 1 or 0
    double[BATCH_COLUMNS] n_missing
    double[BATCH_COLUMNS] n_left
    double[BATCH_COLUMNS] weights  # these sums are of the left side
    double[BATCH_COLUMNS] sum_y  # SCALAR
    double[BATCH_COLUMNS] proxies  # infinite if the criterion has none; negative if no split
    double* class_weights  # MULTICLASS: by class index, then by column
    # Input:
    const EncodedColumn* columns[BATCH_COLUMNS]
    uint64_t[BATCH_COLUMNS] seeds
    Py_ssize_t n_columns
    double* bin_sums  # scratch for the caller


cdef inline uint64_t feature_seed(uint64_t node_seed, uint64_t feature) noexcept nogil:
    return splitmix64(node_seed - (feature + 1 << 32))


cdef inline bint sends_missing_left(uint64_t seed) noexcept nogil:
    return seed & 1


cdef inline double category_value(uint64_t seed, uint32_t code) noexcept nogil:
    return uniform_double(splitmix64(seed + code))


cdef inline double threshold_within(double lowest, double highest, double fraction) noexcept nogil:
    """At least the lowest and, if they differ, under the highest, even if they are infinite."""
    cdef double[BATCH_COLUMNS] thresholds
    store(thresholds, interpolate(broadcast(lowest), broadcast(highest), broadcast(fraction)))
    return thresholds[0]


cdef inline SimdDouble interpolate(
    SimdDouble lowest, SimdDouble highest, SimdDouble fraction
) noexcept nogil:
    cdef SimdDouble low = maximum(lowest, broadcast(-DBL_MAX))
    cdef SimdDouble high = minimum(highest, broadcast(DBL_MAX))
    cdef SimdDouble point = maximum(low * (broadcast(1.0) - fraction) + high * fraction, lowest)
    return where_less(point, highest, point, lowest)


cdef inline void draw_threshold(
    SimdDouble lowest, SimdDouble highest, double* thresholds, double* missing_left
) noexcept nogil:
    """For N_LANES columns. On entry, `thresholds` holds uniform fractions."""
    cdef SimdDouble drawn = interpolate(lowest, highest, load(thresholds))
    store(thresholds, where_less(lowest, highest, drawn, broadcast(INFINITY)))
    store(missing_left, where_less(lowest, highest, load(missing_left), broadcast(0.0)))


cdef inline bint goes_left(double value, double threshold, double missing_left) noexcept nogil:
    return not value > threshold if missing_left > 0 else value <= threshold


cdef inline SimdDouble lanes_go_left(
    SimdDouble values, SimdDouble thresholds, SimdDouble missing_left
) noexcept nogil:
    """`goes_left` for vectors, as 1 or 0."""
    return where_nan(
        values, missing_left, where_less(thresholds, values, broadcast(0.0), broadcast(1.0))
    )


cdef inline void start_batch(RandomSplitBatch* batch) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(BATCH_COLUMNS):
        batch.lowest[i], batch.highest[i] = INFINITY, -INFINITY
        batch.n_missing[i] = batch.n_left[i] = batch.weights[i] = batch.sum_y[i] = 0
    for i in range(BATCH_COLUMNS):
        batch.thresholds[i] = uniform_double(batch.seeds[i])
        batch.missing_left[i] = sends_missing_left(batch.seeds[i])


cdef inline void evaluate_random_splits(
    RandomSplitBatch* batch, const NodeStats* stats
) noexcept nogil:
    cdef Py_ssize_t i, n, start = 0, n_rows = stats.n_rows
    cdef Py_ssize_t n_vectors = (batch.n_columns + N_LANES - 1) // N_LANES
    start_batch(batch)
    if stats.kind == MULTICLASS:
        for i in range(BATCH_COLUMNS * stats.n_sums):
            batch.class_weights[i] = 0
    while start < n_rows:
        n = read_block(batch, stats, start)
        for i in range(n_vectors):
            find_min_max(batch, start % MAX_BUFFERED_ROWS, n, N_LANES * i)
        start += ROWS_PER_BLOCK
    for i in range(n_vectors):
        draw_threshold(
            load(&batch.lowest[N_LANES * i]), load(&batch.highest[N_LANES * i]),
            &batch.thresholds[N_LANES * i], &batch.missing_left[N_LANES * i],
        )
    while start:  # backwards, since the last rows are still buffered; sums are exact in any order
        start -= ROWS_PER_BLOCK
        if start + MAX_BUFFERED_ROWS < n_rows:
            read_block(batch, stats, start)
        for i in range(n_vectors):
            sum_left(batch, stats, start, N_LANES * i)
    for i in range(n_vectors):
        compute_proxies(batch, stats, N_LANES * i)


cdef inline Py_ssize_t read_block(
    RandomSplitBatch* batch, const NodeStats* stats, Py_ssize_t start
) noexcept nogil:
    cdef Py_ssize_t i, n = min(stats.n_rows - start, <Py_ssize_t>ROWS_PER_BLOCK)
    for i in range(batch.n_columns):
        read_column(
            batch.columns[i], batch.seeds[i], stats.rows + start, n, stats.n_rows,
            &batch.values[start % MAX_BUFFERED_ROWS][i], BATCH_COLUMNS,
        )
    return n


cdef inline void read_column(
    const EncodedColumn* column, uint64_t seed, const uint32_t* rows, Py_ssize_t n,
    Py_ssize_t node_size, double* values, Py_ssize_t stride,
) noexcept nogil:
    cdef CodeView codes = codes_for_node(column, node_size)
    cdef const double* by_code = column.values
    cdef double[ROWS_PER_BLOCK] category_values
    cdef ColumnView view
    cdef Py_ssize_t i, n_codes
    if column.layout == RAW:
        view = view_for_node(column, node_size)
        if is_unmasked(&view, FLOAT32):
            for i in range(n):
                values[stride * i] = (<const float*>(view.data + rows[i] * view.stride))[0]
        elif is_unmasked(&view, FLOAT64):
            for i in range(n):
                values[stride * i] = (<const double*>(view.data + rows[i] * view.stride))[0]
        else:
            for i in range(n):
                values[stride * i] = double_at(&column.view, rows[i])
        return
    if column.view.categorical:
        n_codes = column.length if column.layout == BYTE_CODES else column.n_codes
        if 2 * n_codes > n:
            for i in range(n):
                values[stride * i] = category_value(seed, code_at(codes, rows[i]))
            return
        for i in range(n_codes):
            category_values[i] = category_value(seed, i)
        by_code = category_values
    for i in range(n):
        values[stride * i] = by_code[code_at(codes, rows[i])]


# Each function below works on the N_LANES columns from `first`.
cdef inline void find_min_max(
    RandomSplitBatch* batch, Py_ssize_t start, Py_ssize_t n, Py_ssize_t first
) noexcept nogil:
    cdef SimdDouble lowest = load(&batch.lowest[first]), highest = load(&batch.highest[first])
    cdef SimdDouble values, n_missing = load(&batch.n_missing[first])
    cdef SimdDouble one = broadcast(1.0), zero = broadcast(0.0)
    cdef Py_ssize_t row
    for row in range(start, start + n):
        values = load(&batch.values[row][first])
        lowest, highest = minimum(values, lowest), maximum(values, highest)
        n_missing += where_nan(values, one, zero)
    store(&batch.lowest[first], lowest)
    store(&batch.highest[first], highest)
    store(&batch.n_missing[first], n_missing)


cdef inline void sum_left(
    RandomSplitBatch* batch, const NodeStats* stats, Py_ssize_t start, Py_ssize_t first
) noexcept nogil:
    cdef SimdDouble values, left, weight
    cdef SimdDouble thresholds = load(&batch.thresholds[first]), sum_y = load(&batch.sum_y[first])
    cdef SimdDouble missing_left = load(&batch.missing_left[first])
    cdef SimdDouble n_left = load(&batch.n_left[first]), weights = load(&batch.weights[first])
    cdef const double* row_weights = stats.weights
    cdef const double* weighted_y = stats.weighted_y
    cdef const int32_t* class_index = stats.class_index
    cdef StatsKind kind = stats.kind
    cdef double* class_weights = batch.class_weights + first
    cdef double* of_class
    cdef Py_ssize_t row
    for row in range(start, min(stats.n_rows, start + ROWS_PER_BLOCK)):
        values = load(&batch.values[row & (MAX_BUFFERED_ROWS - 1)][first])
        left = lanes_go_left(values, thresholds, missing_left)
        weight = left * broadcast(weight_at(row_weights, row))
        n_left += left
        weights += weight
        if kind == SCALAR:
            sum_y += left * broadcast(weighted_y[row])
        elif kind == MULTICLASS:
            of_class = class_weights + BATCH_COLUMNS * class_index[row]
            store(of_class, load(of_class) + weight)
    store(&batch.n_left[first], n_left)
    store(&batch.weights[first], weights)
    store(&batch.sum_y[first], sum_y)


cdef inline void compute_proxies(
    RandomSplitBatch* batch, const NodeStats* stats, Py_ssize_t first
) noexcept nogil:
    """The proxies of criteria.pxd, for vectors, which Cython cannot pass to those functions."""
    cdef SimdDouble weight = load(&batch.weights[first]), rest = broadcast(stats.weight) - weight
    cdef SimdDouble part, proxy = broadcast(INFINITY), zero = broadcast(0.0)
    cdef SimdDouble terms = zero, rest_terms = zero
    cdef Py_ssize_t k
    if stats.kind == SCALAR:
        part = load(&batch.sum_y[first])
        part = part * rest - (broadcast(stats.totals[0]) - part) * weight
        proxy = part * part / (weight * rest)
    elif stats.kind == MULTICLASS and stats.criterion == GINI and not stats.fractional:
        for k in range(stats.n_sums):
            part = load(batch.class_weights + BATCH_COLUMNS * k + first)
            terms += part * part
            part = broadcast(stats.totals[k]) - part
            rest_terms += part * part
        proxy = (terms * rest + rest_terms * weight) / (weight * rest)
    store(&batch.proxies[first], where_less(zero, weight * rest, proxy, broadcast(-1.0)))
