# A twig is a node of a few rows, under Gini with two classes or squared error with one output,
# and with no limit on its splits. Most nodes of a full tree are twigs. Their rows are not sorted:
# each row's code is tried as a threshold against all the others, side by side in a vector.
#
# - Rows are padded to a size of 4, 8 or TWIG_ROWS with copies of the last that have no weight.
# - Columns are BYTE_CODES or RANKS. The key of a number is its code, and of a category its mean.
# - A merit is a score times TWIG_COLUMNS, less the column's place; NO_MERIT if there is no split.
from libc.stdint cimport int32_t, int64_t, uint32_t

from ..base.platform cimport lowest_bit
from ..data.encoded_table cimport NO_CODE, CodeView, EncodedColumn, code_at
from .criteria cimport GINI, PERFECT, Sums, rest_of, squared_gain, whole_points
from .node_stats cimport NodeStats, weight_at


cdef enum:
    TWIG_ROWS = 16
    TWIG_COLUMNS = 32
    NO_MERIT = -TWIG_COLUMNS


cdef struct Twig:
    double[TWIG_ROWS] weights
    double[TWIG_ROWS] weighted_y
    double[TWIG_ROWS] merits  # of each row's key as a threshold: the best over the columns
    double[TWIG_COLUMNS][TWIG_ROWS] keys
    int32_t[TWIG_COLUMNS][TWIG_ROWS] codes
    Sums total
    double total_impurity  # the squared gain of a perfect split
    # The question: some columns, and a bit for each of them.
    const EncodedColumn* columns[TWIG_COLUMNS]
    Py_ssize_t n_columns
    uint32_t categorical
    uint32_t incomplete  # numbers that may be missing; afterwards, those that are, and got no merit
    # The answer: the best of them.
    double score  # negative if none can split
    Py_ssize_t place
    uint32_t low, high  # on numbers, the codes next to the threshold


cdef inline void judge_twig(Twig* twig, const NodeStats* stats) noexcept nogil:
    twig.total = Sums(stats.weight, stats.totals[0])
    twig.total_impurity = stats.total_impurity * (0.5 if stats.criterion == GINI else 1)
    if stats.n_rows <= 4:
        judge_twig_of(twig, stats, 4)
    elif stats.n_rows <= 8:
        judge_twig_of(twig, stats, 8)
    else:
        judge_twig_of(twig, stats, TWIG_ROWS)


cdef inline void judge_twig_of(Twig* twig, const NodeStats* stats, Py_ssize_t size) noexcept nogil:
    cdef uint32_t[TWIG_ROWS] rows
    cdef Py_ssize_t place, row, last = stats.n_rows - 1
    cdef CodeView codes
    cdef uint32_t left
    for row in range(size):
        place = min(row, last) if 2 * row > size or size == 4 else row
        rows[row], twig.merits[row] = stats.rows[place], NO_MERIT
        twig.weights[row] = weight_at(stats.weights, place) * (place == row)
        twig.weighted_y[row] = stats.weighted_y[place] * (place == row)
    for place in range(twig.n_columns):
        codes = twig.columns[place].codes
        for row in range(size):
            twig.codes[place][row] = code_at(codes, rows[row])
    for place in range(twig.n_columns):
        for row in range(size):
            twig.keys[place][row] = twig.codes[place][row]
    left = twig.incomplete
    while left:
        set_aside_if_missing(twig, lowest_bit(left), size)
        left &= left - 1
    left = twig.categorical
    while left:
        key_by_means(twig, lowest_bit(left), size)
        left &= left - 1
    for place in range(twig.n_columns):
        judge_thresholds(twig, place, size)
    find_best(twig, size)


cdef inline void judge_thresholds(Twig* twig, Py_ssize_t place, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t row
    cdef Sums swept, rest
    cdef double merit
    for row in range(size):
        swept = sum_rows(twig, place, twig.keys[place][row], size, False)
        rest = rest_of(twig.total, swept)
        merit = whole_points(squared_gain(swept, rest) / twig.total_impurity * PERFECT)
        merit = merit * TWIG_COLUMNS - place if rest.weight > 0 else NO_MERIT
        twig.merits[row] = max(twig.merits[row], merit)


cdef inline void find_best(Twig* twig, Py_ssize_t size) noexcept nogil:
    cdef double merit = NO_MERIT
    cdef uint32_t code, low = NO_CODE, high = NO_CODE
    cdef Py_ssize_t row, place
    for row in range(size):
        merit = max(merit, twig.merits[row])
    place = -<int64_t>merit & (TWIG_COLUMNS - 1)
    for row in range(size):
        low = min(low, <uint32_t>twig.codes[place][row] | -<uint32_t>(twig.merits[row] < merit))
    for row in range(size):
        code = twig.codes[place][row]
        high = min(high, code | -<uint32_t>(code <= low))
    twig.score, twig.place = (merit + place) / TWIG_COLUMNS, place
    twig.low, twig.high = low, high


cdef inline void key_by_means(Twig* twig, Py_ssize_t place, Py_ssize_t size) noexcept nogil:
    cdef double[TWIG_ROWS] means
    cdef Py_ssize_t row
    cdef Sums alike
    for row in range(size):
        alike = sum_rows(twig, place, twig.keys[place][row], size, True)
        means[row] = alike.sum_y / alike.weight
    for row in range(size):
        twig.keys[place][row] = means[row]


cdef inline void set_aside_if_missing(Twig* twig, Py_ssize_t place, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t row, n_missing = 0
    for row in range(size):
        n_missing += <uint32_t>twig.codes[place][row] == twig.columns[place].missing_code
    twig.incomplete ^= <uint32_t>(n_missing == 0) << place
    for row in range(size if n_missing else 0):
        twig.keys[place][row] = 0


cdef inline Sums sum_rows(
    const Twig* twig, Py_ssize_t place, double key, Py_ssize_t size, bint only_equal
) noexcept nogil:
    """Over the rows whose key is no higher than this one."""
    cdef Sums sums = Sums(0, 0)
    cdef Py_ssize_t row
    cdef double weight, sum_y
    cdef bint counts
    for row in range(size):
        weight, sum_y = twig.weights[row], twig.weighted_y[row]
        counts = twig.keys[place][row] == key if only_equal else twig.keys[place][row] <= key
        sums.weight += weight if counts else 0
        sums.sum_y += sum_y if counts else 0
    return sums
