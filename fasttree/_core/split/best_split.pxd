# The best split that one thread has found in one node, with tie-breaking and constraints.
#
# - Splits are totally ordered: by score, then by the order in which their features were drawn,
#   then by balance, then by the lower threshold, then with missing values on the right. The best
#   is therefore the same whichever thread, layout or direction of scan found it.
# - Balance keeps a node in which many splits tie from growing into a chain. It counts only in nodes
#   of over MAX_CHAIN_ROWS rows. Under absolute error, where most splits tie, it is also part of
#   the score.
# - `best.score` is negative until a split is found.
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint32_t, uint64_t

from ..data.matrix cimport ExactValue
from .accumulator cimport (
    Accumulator, AccumulatorScratch, Bin, add_bin, children_values, clear_accumulator,
    compute_score, reset_accumulator, set_gain_to_beat,
)
from .criteria cimport MAX_SCORE, balance_of
from .gain_buffer cimport GainBuffer
from .node_stats cimport NodeStats


cdef enum:
    MAX_CHAIN_ROWS = 64  # at least SMALL_ROWS, since the search of a small node ignores balance


cdef enum Side:
    LEFT = 0
    RIGHT = 1
    NO_MISSING_SEEN = 2


cdef struct SplitPoint:
    # Numeric: the codes either side of the threshold; `high` is NO_CODE if only missing values go
    # right. Categorical: `low` says which bins are in the part.
    uint32_t low, high
    Side missing


cdef struct Split:
    double score
    int32_t draw_index
    int32_t feature
    SplitPoint point
    float balance
    ExactValue threshold  # of a random split; then only `point.low` is a code, and not if RAW
    double part_weight
    double middle_value  # between the two sides' predictions, under a monotonic constraint
    int32_t n_categories
    uint32_t* categories  # the codes that go left, in ascending order; NULL if numeric


cdef struct SplitLimits:  # on each side of a split
    Py_ssize_t min_rows
    double min_weight  # scaled like the weights of the node's statistics
    double lower, upper  # on predictions, if the feature has a monotonic constraint


cdef struct SplitSearch:
    const NodeStats* stats
    SplitLimits limits
    uint64_t seed  # the node's
    AccumulatorScratch scratch
    GainBuffer* buffer
    void* context  # for the scan callbacks
    Split best
    # The feature being scanned:
    int32_t draw_index
    int32_t feature
    int monotonic_cst  # 1 if the part must predict no more than the rest, -1 no less, 0 if free
    double score_factor  # under 1 for a high-cardinality feature; see categorical_penalty.pxd


cdef inline bint lists_category(const Split* split, uint32_t code) noexcept nogil:
    cdef const uint32_t* first = split.categories
    cdef Py_ssize_t half, n = split.n_categories
    while n > 1:
        half = n >> 1
        first += half if first[half] <= code else 0
        n -= half
    return n and first[0] == code


cdef inline void begin_search(
    SplitSearch* search, const NodeStats* stats, SplitLimits limits, uint64_t seed
) noexcept nogil:
    search.stats, search.limits, search.seed = stats, limits, seed
    search.best.score, search.best.draw_index = -1, INT32_MAX


cdef inline bint is_unconstrained(const SplitLimits* limits) noexcept nogil:
    """Whether a side of any size is allowed."""
    return limits.min_rows == 1 and limits.min_weight == 0


cdef inline bint is_decided(const SplitSearch* search, Py_ssize_t draw_index) noexcept nogil:
    """Whether a feature drawn earlier than this one has a perfect split."""
    return search.best.score == MAX_SCORE and search.best.draw_index < draw_index


cdef inline bint is_better(const Split* split, const Split* other) noexcept nogil:
    if split.score != other.score:
        return split.score > other.score
    if split.draw_index != other.draw_index:
        return split.draw_index < other.draw_index
    if split.balance != other.balance:
        return split.balance > other.balance
    if split.point.low != other.point.low:
        return split.point.low < other.point.low
    return split.point.missing > other.point.missing


cdef inline double gain_to_match(const SplitSearch* search) noexcept nogil:
    """A lower gain loses to the best split, however it is rounded."""
    return (search.best.score - 1) * (search.stats.total_impurity / MAX_SCORE)


cdef inline double gain_to_beat(const SplitSearch* search) noexcept nogil:
    """Admit gains that could round to the best score, or above it if a tie would be lost."""
    cdef double score = search.best.score
    if search.score_factor != 1:
        score = min(score / search.score_factor, MAX_SCORE)
    score = <int64_t>score + (0.25 if search.draw_index > search.best.draw_index else -0.75)
    return score * (search.stats.total_impurity / MAX_SCORE)


cdef inline void update_gain_to_beat(const SplitSearch* search, Accumulator* acc) noexcept nogil:
    set_gain_to_beat(acc, gain_to_beat(search))


cdef inline void begin_scan(const SplitSearch* search, Accumulator* acc) noexcept nogil:
    reset_accumulator(acc, search.stats, search.scratch)
    update_gain_to_beat(search, acc)


cdef inline void consider_split(
    SplitSearch* search, Accumulator* acc, Py_ssize_t n_part, SplitPoint point
) noexcept nogil:
    """Keep the accumulator's split, with `n_part` rows in the part, if it is valid and the best."""
    cdef const SplitLimits* limits = &search.limits
    cdef Split* best = &search.best
    cdef double[2] values
    cdef Split split
    if min(n_part, search.stats.n_rows - n_part) < limits.min_rows:
        return
    if min(acc.weight, search.stats.weight - acc.weight) < limits.min_weight:
        return
    split.score = compute_score(acc) * search.score_factor
    if split.score < 0 or split.score < best.score:
        return
    split.draw_index, split.point, split.balance = search.draw_index, point, 0
    if search.stats.n_rows > MAX_CHAIN_ROWS:
        split.balance = <float>balance_of(acc.weight, search.stats.weight)
    if not is_better(&split, best):
        return
    if search.monotonic_cst:
        children_values(acc, values)
        if (
            search.monotonic_cst * (values[1] - values[0]) < 0
            or min(values[0], values[1]) < limits.lower
            or max(values[0], values[1]) > limits.upper
        ):
            return
        best.middle_value = values[0] / 2 + values[1] / 2
    best.score, best.balance, best.point = split.score, split.balance, point
    best.draw_index, best.feature = search.draw_index, search.feature
    best.part_weight, best.categories = acc.weight, NULL
    update_gain_to_beat(search, acc)


cdef inline void consider_bins(
    Accumulator* kind, SplitSearch* search, const Bin* bins, Py_ssize_t n, SplitPoint point
) noexcept nogil:
    """Consider the split of these bins from the rest. `kind` only selects the accumulator type."""
    cdef Accumulator acc
    cdef Py_ssize_t i, n_part = 0
    reset_accumulator(&acc, search.stats, search.scratch)
    for i in range(n):
        add_bin(&acc, bins + i, 1)
        n_part += bins[i].n_rows
    consider_split(search, &acc, n_part, point)
    for i in range(n):
        clear_accumulator(&acc, bins[i].entries, bins[i].n_rows)
