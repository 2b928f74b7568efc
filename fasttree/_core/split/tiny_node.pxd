# All-pairs SIMD search of a node of at most TINY_ROWS rows, which most nodes of a full tree are.
# Nothing is sorted: each row's key is tried as a threshold against all the others, one per lane.
#
# - The node is SCALAR under Gini or squared error, and its splits have no constraints.
# - Rows are padded to 4, 8 or TINY_ROWS with copies of the last that have no weight.
# - Columns are BYTE_CODES or RANKS. A number's key is its code, and a category's is its mean.
# - A ranking is a score times TINY_COLUMNS, minus the column's index; NO_SPLIT if there is none.
from libc.stdint cimport int32_t, int64_t, uint32_t

from ..base.platform cimport lowest_bit
from ..data.encoded_table cimport NO_CODE, CodeView, EncodedColumn, code_at
from .criteria cimport GINI, MAX_SCORE, Sums, round_score, squared_error_gain, subtract
from .node_stats cimport NodeStats, weight_at


cdef enum:
    TINY_ROWS = 16
    TINY_COLUMNS = 32
    NO_SPLIT = -TINY_COLUMNS


cdef struct TinyNode:
    double[TINY_ROWS] weights
    double[TINY_ROWS] weighted_y
    double[TINY_ROWS] rankings  # of each row's key as a threshold: the best over the columns
    double[TINY_COLUMNS][TINY_ROWS] keys
    int32_t[TINY_COLUMNS][TINY_ROWS] codes
    Sums total
    double max_gain  # the `squared_error_gain` of a perfect split
    # Input: some columns, and two masks with a bit for each.
    const EncodedColumn* columns[TINY_COLUMNS]
    Py_ssize_t n_columns
    uint32_t categorical
    uint32_t missing  # numeric ones that may have missing values; on return those that do, skipped
    # Output: the best split.
    double score  # negative if there is none
    Py_ssize_t best  # the column's index
    uint32_t low, high  # if numeric, the codes either side of the threshold


cdef inline void search_tiny_node(TinyNode* node, const NodeStats* stats) noexcept nogil:
    node.total = Sums(stats.weight, stats.totals[0])
    node.max_gain = stats.total_impurity * (0.5 if stats.criterion == GINI else 1)
    if stats.n_rows <= 4:
        search_padded(node, stats, 4)
    elif stats.n_rows <= 8:
        search_padded(node, stats, 8)
    else:
        search_padded(node, stats, TINY_ROWS)


cdef inline void search_padded(
    TinyNode* node, const NodeStats* stats, Py_ssize_t size
) noexcept nogil:
    cdef uint32_t[TINY_ROWS] rows
    cdef Py_ssize_t column, row, position, last = stats.n_rows - 1
    cdef CodeView codes
    cdef uint32_t bits
    for row in range(size):
        position = min(row, last) if 2 * row > size or size == 4 else row
        rows[row], node.rankings[row] = stats.rows[position], NO_SPLIT
        node.weights[row] = weight_at(stats.weights, position) * (position == row)
        node.weighted_y[row] = stats.weighted_y[position] * (position == row)
    for column in range(node.n_columns):
        codes = node.columns[column].codes
        for row in range(size):
            node.codes[column][row] = code_at(codes, rows[row])
    for column in range(node.n_columns):
        for row in range(size):
            node.keys[column][row] = node.codes[column][row]
    bits = node.missing
    while bits:
        skip_if_missing(node, lowest_bit(bits), size)
        bits &= bits - 1
    bits = node.categorical
    while bits:
        use_means_as_keys(node, lowest_bit(bits), size)
        bits &= bits - 1
    for column in range(node.n_columns):
        score_thresholds(node, column, size)
    select_best(node, size)


cdef inline void score_thresholds(
    TinyNode* node, Py_ssize_t column, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t row
    cdef Sums part, rest
    cdef double score, ranking
    for row in range(size):
        part = sum_rows(node, column, node.keys[column][row], size, False)
        rest = subtract(node.total, part)
        score = round_score(squared_error_gain(part, rest) / node.max_gain * MAX_SCORE)
        ranking = score * TINY_COLUMNS - column if rest.weight > 0 else NO_SPLIT
        node.rankings[row] = max(node.rankings[row], ranking)


cdef inline void select_best(TinyNode* node, Py_ssize_t size) noexcept nogil:
    cdef double best = NO_SPLIT
    cdef uint32_t code, low = NO_CODE, high = NO_CODE
    cdef Py_ssize_t row, column
    for row in range(size):
        best = max(best, node.rankings[row])
    column = -<int64_t>best & (TINY_COLUMNS - 1)
    for row in range(size):
        low = min(low, <uint32_t>node.codes[column][row] | -<uint32_t>(node.rankings[row] < best))
    for row in range(size):
        code = node.codes[column][row]
        high = min(high, code | -<uint32_t>(code <= low))
    node.score, node.best, node.low, node.high = (best + column) / TINY_COLUMNS, column, low, high


cdef inline void use_means_as_keys(
    TinyNode* node, Py_ssize_t column, Py_ssize_t size
) noexcept nogil:
    cdef double[TINY_ROWS] means
    cdef Py_ssize_t row
    cdef Sums category
    for row in range(size):
        category = sum_rows(node, column, node.keys[column][row], size, True)
        means[row] = category.sum_y / category.weight
    for row in range(size):
        node.keys[column][row] = means[row]


cdef inline void skip_if_missing(TinyNode* node, Py_ssize_t column, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t row, n_missing = 0
    for row in range(size):
        n_missing += <uint32_t>node.codes[column][row] == node.columns[column].missing_code
    node.missing ^= <uint32_t>(n_missing == 0) << column
    if n_missing:
        for row in range(size):
            node.keys[column][row] = 0


cdef inline Sums sum_rows(
    const TinyNode* node, Py_ssize_t column, double key, Py_ssize_t size, bint only_equal
) noexcept nogil:
    """Over the rows whose key is at most this one, or only those equal to it."""
    cdef Sums sums = Sums(0, 0)
    cdef Py_ssize_t row
    cdef double weight, weighted_y
    cdef bint included
    for row in range(size):
        weight, weighted_y = node.weights[row], node.weighted_y[row]
        included = node.keys[column][row] == key if only_equal else node.keys[column][row] <= key
        sums.weight += weight if included else 0
        sums.sum_y += weighted_y if included else 0
    return sums
