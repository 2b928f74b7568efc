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

from .criteria cimport PERFECT, balance_of
from .ledger cimport Ledger
from .matrix cimport Exact
from .sample cimport Sample
from .sweeps cimport Sweep, SweepScratch, sweep_aim, sweep_estimates, sweep_score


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
    int32_t turn  # the feature's place in the draw
    int32_t feature
    Cut cut
    float balance
    Exact threshold  # only if it was drawn at random; then only `cut.low` is a code, unless RAW
    double swept_weight
    double middle  # between the two sides' estimates, under a monotonic constraint
    int32_t n_categories
    uint32_t* categories  # the codes that go left, in ascending order; NULL on numbers


cdef struct Limits:  # on each side of a split
    Py_ssize_t fewest_rows
    double least_weight  # in the sample's units
    double lower, upper  # on estimates, where the feature is constrained


cdef struct Contest:
    const Sample* sample
    Limits limits
    uint64_t seed  # the node's
    SweepScratch scratch
    Ledger* ledger
    Ledger* edges  # of ranges
    void* bench  # whatever else the judge needs
    Split best
    # Of the feature being scanned:
    int32_t turn
    int32_t feature
    int trend  # 1 if the swept side must predict no more than the rest, -1 no less, 0 if free
    double credit  # the share of a score that is not put down to chance


cdef inline void open_contest(
    Contest* contest, const Sample* sample, Limits limits, uint64_t seed
) noexcept nogil:
    contest.seed = seed
    contest.sample = sample
    contest.limits = limits
    contest.best.score = -1
    contest.best.turn = INT32_MAX


cdef inline bint outranks(const Split* split, const Split* other) noexcept nogil:
    if split.score != other.score:
        return split.score > other.score
    if split.turn != other.turn:
        return split.turn < other.turn
    if split.balance != other.balance:
        return split.balance > other.balance
    if split.cut.low != other.cut.low:
        return split.cut.low < other.cut.low
    return split.cut.missing > other.cut.missing


cdef inline void contest_aim(const Contest* contest, Sweep* sweep) noexcept nogil:
    """Let through what could round to the best score, or past it if a tie would lose."""
    cdef double points = contest.best.score
    if contest.credit != 1:
        points = min(points / contest.credit, PERFECT)
    points = <int64_t>points + (0.25 if contest.turn > contest.best.turn else -0.75)
    sweep_aim(sweep, points * (contest.sample.mass / PERFECT))


cdef inline void contest_offer(
    Contest* contest, Sweep* sweep, Py_ssize_t n_swept, Cut cut
) noexcept nogil:
    cdef const Limits* limits = &contest.limits
    cdef double[2] estimates
    cdef Split split
    if min(n_swept, contest.sample.n_rows - n_swept) < limits.fewest_rows:
        return
    if min(sweep.weight, contest.sample.weight - sweep.weight) < limits.least_weight:
        return
    split.score = sweep_score(sweep) * contest.credit
    if split.score < 0 or split.score < contest.best.score:
        return
    split.turn, split.cut, split.balance = contest.turn, cut, 0
    if contest.sample.n_rows > MOST_ROWS_OF_CHAIN:
        split.balance = <float>balance_of(sweep.weight, contest.sample.weight)
    if not outranks(&split, &contest.best):
        return
    if contest.trend:
        sweep_estimates(sweep, estimates)
        if (
            contest.trend * (estimates[1] - estimates[0]) < 0
            or min(estimates[0], estimates[1]) < limits.lower
            or max(estimates[0], estimates[1]) > limits.upper
        ):
            return
        contest.best.middle = estimates[0] / 2 + estimates[1] / 2
    contest.best.score = split.score
    contest.best.turn = contest.turn
    contest.best.feature = contest.feature
    contest.best.cut = cut
    contest.best.balance = split.balance
    contest.best.swept_weight = sweep.weight
    contest.best.categories = NULL
    contest_aim(contest, sweep)
