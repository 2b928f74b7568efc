"""Extra-trees splitter: one random split per feature."""

from libc.math cimport INFINITY
from libc.stdint cimport uint32_t, uint64_t

from ..base.fast_paths cimport fast_paths
from ..base.radix_sort cimport code_of, make_entry
from ..base.random cimport uniform_double
from ..data.encoded_table cimport BYTE_CODES, NO_CODE, PRESORTED, index_of_code
from ..data.matrix cimport ExactValue, exact_at, exceeds, is_64_bit_integer
from ..data.midpoints cimport threshold_between
from .accumulator cimport (
    ClassAccumulator, MedianAccumulator, OutputAccumulator, ProxyAccumulator, ScalarAccumulator,
)
from .best_split cimport (
    LEFT, NO_MISSING_SEEN, RIGHT, Side, SplitPoint, consider_bins, is_decided, update_gain_to_beat,
)
from .criteria cimport MAX_SCORE
from .histogram cimport flush_batch
from .kernels cimport kernels
from .node_stats cimport MULTICLASS, MULTIOUTPUT, SCALAR, NodeStats
from .packed_scan cimport add_binned, flush_packed
from .random_split_kernel cimport (
    BATCH_COLUMNS, RandomSplitBatch, feature_seed, goes_left, read_column, sends_missing_left,
    threshold_within,
)
from .scan_items cimport count_below, count_known
from .strategy cimport scan_feature
from .workspace cimport begin_feature, drawn_column

cdef enum:
    MIN_ROWS_FOR_HISTOGRAM = 128  # from this size, a histogram of categories beats the kernel
    MIN_ROWS_PER_CODE = 3  # likewise for any histogram, if the node is packed
    MIN_ROWS_PER_COLUMN = 8  # of a batch, for its columns to be taken one at a time
    LARGE_INTEGER_STEPS = 1 << 30  # possible thresholds between integers that doubles cannot hold


cdef void scan_random_splits(
    SplitterWorkspace* workspace, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    while first < stop and not is_decided(&workspace.search, first):
        scan_batch(workspace, first, min(first + BATCH_COLUMNS, stop))
        first += BATCH_COLUMNS


cdef void scan_batch(
    SplitterWorkspace* workspace, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    cdef RandomSplitBatch* batch = workspace.random
    cdef Py_ssize_t[BATCH_COLUMNS] draw_indices
    cdef Py_ssize_t i, n = 0, n_rows = workspace.search.stats.n_rows
    cdef bint is_large = n_rows >= MIN_ROWS_FOR_HISTOGRAM, is_packed = workspace.packed != NULL
    for i in range(first, stop):
        batch.columns[n], draw_indices[n] = drawn_column(workspace, i), i
        batch.seeds[n] = feature_seed(workspace.search.seed, workspace.drawn[i].feature)
        if is_packed and batch.columns[n].layout == BYTE_CODES and (
            MIN_ROWS_PER_CODE * batch.columns[n].n_codes <= n_rows
        ):
            add_binned(workspace, i)
        elif batch.columns[n].layout == PRESORTED or (is_large & batch.columns[n].view.categorical):
            scan_feature(workspace, i)
        else:
            n += 1
    if is_packed:
        flush_packed(workspace)
    elif workspace.batch.size:
        flush_batch(workspace)
    if n == 0:
        return
    batch.n_columns = n
    if suits_columns(workspace.search.stats, n):
        kernels.evaluate_random_columns(batch, workspace.search.stats)
    else:
        kernels.evaluate_random_splits(batch, workspace.search.stats)
    if workspace.search.stats.kind == SCALAR:
        consider_batch(<ScalarAccumulator*>NULL, workspace, draw_indices)
    else:
        consider_batch(<ClassAccumulator*>NULL, workspace, draw_indices)


cdef inline bint suits_columns(const NodeStats* stats, Py_ssize_t n_columns) noexcept nogil:
    """Whether to take the columns one at a time; see random_column_kernel.pxd."""
    return (
        stats.kind == SCALAR and stats.n_rows >= MIN_ROWS_PER_COLUMN * n_columns
        and fast_paths.random_split_columns
    )


cdef inline void consider_batch(
    ProxyAccumulator* kind, SplitterWorkspace* workspace, const Py_ssize_t* draw_indices
) noexcept nogil:
    """The highest proxy goes first, since it usually rules the others out."""
    cdef RandomSplitBatch* batch = workspace.random
    cdef double* proxies = batch.proxies
    cdef Py_ssize_t i, best
    cdef double highest, tie_margin
    cdef ProxyAccumulator acc
    acc.stats, acc.min_proxy = workspace.search.stats, 0
    tie_margin = 2 * acc.stats.total_impurity / MAX_SCORE
    if ProxyAccumulator is ScalarAccumulator:
        tie_margin *= acc.stats.bound_scale
    while True:
        best, highest = 0, proxies[0]
        for i in range(1, batch.n_columns):
            best, highest = i if proxies[i] > highest else best, max(highest, proxies[i])
        if highest < 0:
            return
        proxies[best] = -1
        begin_feature(workspace, draw_indices[best])
        update_gain_to_beat(&workspace.search, &acc)
        if highest < acc.min_proxy - tie_margin:
            return
        if highest < acc.min_proxy:
            continue
        if batch.columns[best].view.categorical:  # the callback lists the categories that go left
            scan_feature(workspace, draw_indices[best])
            if workspace.batch.size:
                flush_batch(workspace)
        else:
            consider_column(workspace, best)


cdef inline void consider_column(SplitterWorkspace* workspace, Py_ssize_t i) noexcept nogil:
    """Consider the threshold that the kernel drew for column `i` of the batch."""
    cdef SplitSearch* search = &workspace.search
    cdef const NodeStats* stats = search.stats
    cdef const RandomSplitBatch* batch = workspace.random
    cdef ExactValue threshold = ExactValue(batch.thresholds[i], 0)
    cdef SplitPoint point = SplitPoint(0, 0, LEFT if batch.missing_left[i] else RIGHT)
    cdef Bin left = Bin(0, <int>batch.n_left[i], batch.bin_sums, workspace.entries)
    cdef Py_ssize_t k
    if batch.n_missing[i] == 0:
        point.missing = NO_MISSING_SEEN
    if stats.kind == SCALAR:
        left.sums[0], left.sums[1] = batch.weights[i], batch.sum_y[i]
    elif stats.kind == MULTICLASS:
        for k in range(stats.n_sums):
            left.sums[k] = batch.class_weights[BATCH_COLUMNS * k + i]
    else:
        left.sums, left.n_rows = NULL, list_left_rows(stats, batch, i, workspace.entries)
    if consider_threshold(search, &left, 1, point, threshold):
        if batch.columns[i].layout == BYTE_CODES:
            search.best.point.low = last_code_at_most(batch.columns[i], threshold.nearest)


cdef Py_ssize_t list_left_rows(
    const NodeStats* stats, const RandomSplitBatch* batch, Py_ssize_t column, SortedEntry* entries
) noexcept nogil:
    """Return their number, which may not be the kernel's if another thread changed the values."""
    cdef Py_ssize_t i, n = 0
    cdef double value
    for i in range(stats.n_rows):
        read_column(batch.columns[column], 0, stats.rows + i, 1, 1, &value, 1)
        entries[n] = make_entry(0, i)
        n += goes_left(value, batch.thresholds[column], batch.missing_left[column])
    return n


cdef inline uint32_t last_code_at_most(const EncodedColumn* column, double value) noexcept nogil:
    cdef uint32_t half, code = 0, n = column.length - (column.missing_code != NO_CODE)
    while n > 1:
        half = n >> 1
        code += half if column.values[code + half] <= value else 0
        n -= half
    return code


cdef void scan_bins_at_random(
    SplitSearch* search, const EncodedColumn* column, const Bin* bins, Py_ssize_t n
) noexcept nogil:
    cdef uint64_t seed = feature_seed(search.seed, search.feature)
    cdef Py_ssize_t n_left, n_known = count_known(bins, n, column)
    cdef SplitPoint point = SplitPoint(0, 0, NO_MISSING_SEEN if n_known == n else RIGHT)
    cdef double threshold = INFINITY
    if n_known > 1:
        threshold = threshold_within(
            column.values[bins[0].code], column.values[bins[n_known - 1].code], uniform_double(seed)
        )
        point.missing = LEFT if n_known < n and sends_missing_left(seed) else point.missing
    point.low = last_code_at_most(column, threshold)
    n_left = count_below(bins, n_known, point.low + 1)
    if point.missing == LEFT:  # the part is then the right side, which no constraint tells apart
        consider_threshold(search, bins + n_left, n_known - n_left, point, ExactValue(threshold, 0))
    else:
        consider_threshold(search, bins, n_left, point, ExactValue(threshold, 0))


cdef void scan_entries_at_random(
    SplitSearch* search, const EncodedColumn* column, const SortedEntry* entries, Py_ssize_t n
) noexcept nogil:
    """The part is the side without the common value, whose rows have no entries."""
    cdef uint64_t seed = feature_seed(search.seed, search.feature)
    cdef Py_ssize_t n_known = count_known(entries, n, column), n_left = n_known
    cdef uint32_t common = column.common_code, lowest = NO_CODE, highest = 0
    cdef ExactValue threshold = ExactValue(INFINITY, 0)
    cdef SplitPoint point = SplitPoint(0, 0, NO_MISSING_SEEN if n_known == n else RIGHT)
    cdef Side part = LEFT
    cdef Bin[2] bins
    if n < search.stats.n_rows:
        lowest = highest = common
    if n_known:
        lowest = min(lowest, code_of(entries[0]))
        highest = max(highest, code_of(entries[n_known - 1]))
    if lowest < highest:
        threshold = draw_threshold(column, lowest, highest, seed)
        n_left = count_at_most(column, entries, n_known, threshold)
        if n_known < n and sends_missing_left(seed):
            point.missing = LEFT
    elif lowest > highest or n_known == n:
        return
    point.low = code_of(entries[n_left - 1]) if n_left else 0
    bins[0] = Bin(0, n_left, NULL, entries)
    if n < search.stats.n_rows and not exceeds(value_of(column, common), threshold):
        point.low, part, search.monotonic_cst = max(point.low, common), RIGHT, -search.monotonic_cst
        bins[0] = Bin(0, n_known - n_left, NULL, entries + n_left)
    bins[1] = Bin(0, n - n_known, NULL, entries + n_known)
    consider_threshold(search, bins, 1 + (point.missing == part), point, threshold)


cdef inline ExactValue value_of(const EncodedColumn* column, uint32_t code) noexcept nogil:
    return exact_at(&column.view, index_of_code(column, code))


cdef inline ExactValue draw_threshold(
    const EncodedColumn* column, uint32_t lowest, uint32_t highest, uint64_t seed
) noexcept nogil:
    cdef double low = value_of(column, lowest).nearest, high = value_of(column, highest).nearest
    if is_64_bit_integer(&column.view) and max(-low, high) >= 2.0 ** 53:
        return threshold_between(column, lowest, highest, seed >> 34, LARGE_INTEGER_STEPS)
    return ExactValue(threshold_within(low, high, uniform_double(seed)), 0)


cdef inline Py_ssize_t count_at_most(
    const EncodedColumn* column, const SortedEntry* entries, Py_ssize_t n, ExactValue threshold
) noexcept nogil:
    cdef Py_ssize_t middle, count = 0
    while count < n:
        middle = (count + n) >> 1
        if exceeds(value_of(column, code_of(entries[middle])), threshold):
            n = middle
        else:
            count = middle + 1
    return count


cdef inline bint consider_threshold(
    SplitSearch* search, const Bin* bins, Py_ssize_t n, SplitPoint point, ExactValue threshold
) noexcept nogil:
    """Consider these bins against the rest, and return whether that is the best split so far."""
    if search.stats.kind == SCALAR:
        consider_bins(<ScalarAccumulator*>NULL, search, bins, n, point)
    elif search.stats.kind == MULTICLASS:
        consider_bins(<ClassAccumulator*>NULL, search, bins, n, point)
    elif search.stats.kind == MULTIOUTPUT:
        consider_bins(<OutputAccumulator*>NULL, search, bins, n, point)
    else:
        consider_bins(<MedianAccumulator*>NULL, search, bins, n, point)
    if search.best.draw_index == search.draw_index and search.best.score >= 0:
        search.best.threshold = threshold
        return True
    return False
