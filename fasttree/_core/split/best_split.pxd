# A contest keeps the best split that one thread has found in one node.
#
# - Splits are totally ordered: by score, then by the order in which their features were drawn,
#   then by balance, then by the lower threshold, then with missing values on the right. The winner
#   is therefore the same whichever thread, layout or direction of scan came upon it.
# - Balance keeps a node in which many splits tie from growing a chain. It counts only in nodes of
#   over MOST_ROWS_OF_CHAIN rows. Under absolute error, where most splits tie, it is also part of
#   the score.
# - `best.score` is negative until a split is found.
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint32_t, uint64_t

from ..data.matrix cimport ExactValue
from .accumulator cimport Accumulator, SweepScratch, set_gain_to_beat, sweep_estimates, sweep_score
from .criteria cimport PERFECT, balance_of
from .gain_buffer cimport Ledger
from .node_stats cimport NodeStats


cdef enum:
    MOST_ROWS_OF_CHAIN = 64  # at least TWIG_ROWS, since a twig's splits are not offered here


cdef enum Side:
    LEFT = 0
    RIGHT = 1
    UNLEARNT = 2  # the node has no missing values


cdef struct Cut:
    # On numbers, the codes next to the threshold; `high` is NO_CODE if all known values go left.
    # On categories, `low` says which groups were swept.
    uint32_t low, high
    Side missing


cdef struct Split:
    double score
    int32_t draw_index  # the feature's place in the draw
    int32_t feature
    Cut cut
    float balance
    ExactValue threshold  # only if it was drawn at random; then only `cut.low` is a code, unless RAW
    double swept_weight
    double middle  # between the two sides' estimates, under a monotonic constraint
    int32_t n_categories
    uint32_t* categories  # the codes that go left, in ascending order; NULL on numbers


cdef struct SplitLimits:  # on each side of a split
    Py_ssize_t fewest_rows
    double least_weight  # in the sample's units
    double lower, upper  # on estimates, where the feature is constrained


cdef struct SplitSearch:
    const NodeStats* stats
    SplitLimits limits
    uint64_t seed  # the node's
    SweepScratch scratch
    Ledger* ledger
    Ledger* edges  # of ranges
    void* context  # whatever else the judge needs
    Split best
    # Of the feature being scanned:
    int32_t draw_index
    int32_t feature
    int trend  # 1 if the swept side must predict no more than the rest, -1 no less, 0 if free
    double credit  # the share of a score that is not put down to chance


cdef inline void open_contest(
    SplitSearch* search, const NodeStats* stats, SplitLimits limits, uint64_t seed
) noexcept nogil:
    search.seed = seed
    search.stats = stats
    search.limits = limits
    search.best.score = -1
    search.best.draw_index = INT32_MAX


cdef inline bint outranks(const Split* split, const Split* other) noexcept nogil:
    if split.score != other.score:
        return split.score > other.score
    if split.draw_index != other.draw_index:
        return split.draw_index < other.draw_index
    if split.balance != other.balance:
        return split.balance > other.balance
    if split.cut.low != other.cut.low:
        return split.cut.low < other.cut.low
    return split.cut.missing > other.cut.missing


cdef inline void contest_aim(const SplitSearch* search, Accumulator* acc) noexcept nogil:
    """Let through what could round to the best score, or past it if a tie would lose."""
    cdef double points = search.best.score
    if search.credit != 1:
        points = min(points / search.credit, PERFECT)
    points = <int64_t>points + (0.25 if search.draw_index > search.best.draw_index else -0.75)
    set_gain_to_beat(acc, points * (search.stats.total_impurity / PERFECT))


cdef inline void contest_offer(
    SplitSearch* search, Accumulator* acc, Py_ssize_t n_swept, Cut cut
) noexcept nogil:
    cdef const SplitLimits* limits = &search.limits
    cdef double[2] estimates
    cdef Split split
    if min(n_swept, search.stats.n_rows - n_swept) < limits.fewest_rows:
        return
    if min(acc.weight, search.stats.weight - acc.weight) < limits.least_weight:
        return
    split.score = sweep_score(acc) * search.credit
    if split.score < 0 or split.score < search.best.score:
        return
    split.draw_index, split.cut, split.balance = search.draw_index, cut, 0
    if search.stats.n_rows > MOST_ROWS_OF_CHAIN:
        split.balance = <float>balance_of(acc.weight, search.stats.weight)
    if not outranks(&split, &search.best):
        return
    if search.trend:
        sweep_estimates(acc, estimates)
        if (
            search.trend * (estimates[1] - estimates[0]) < 0
            or min(estimates[0], estimates[1]) < limits.lower
            or max(estimates[0], estimates[1]) > limits.upper
        ):
            return
        search.best.middle = estimates[0] / 2 + estimates[1] / 2
    search.best.score = split.score
    search.best.draw_index = search.draw_index
    search.best.feature = search.feature
    search.best.cut = cut
    search.best.balance = split.balance
    search.best.swept_weight = acc.weight
    search.best.categories = NULL
    contest_aim(search, acc)
