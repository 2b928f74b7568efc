# What a feature is worth to a multiway tree, in information. Every feature gets a `Merit`, and
# the grower chooses among them; then it has the winner judged again to draw up a `Plan`.
#
# - Samples are of classes, under ENTROPY. Weights are in the sample's units.
# - Only rows with a known value are divided, but gains are per unit of all the node's weight.
# - A column with one known value could never split a node that way. Its branches are "present"
#   and "missing" instead.
# - The contest's bench is a `Bench`.
from libc.math cimport M_LN2
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from ..base.radix_sort cimport SortedEntry
from ..data.encoded_table cimport EncodedColumn
from ..grow.node_builder cimport SplitKind
from ..split.accumulator cimport Bin, ClassAccumulator, ScalarAccumulator
from ..split.best_split cimport SplitSearch
from ..split.node_stats cimport NodeStats, class_term
from ..split.workspace cimport ScanCallbacks


cdef extern from *:
    const double TOLERANCE "1e-6"  # on gains in bits and on weights in rows, as J48 has it


cdef struct Merit:
    double gain  # in bits; negative if the feature cannot split the node
    double split_information  # in bits, with the missing rows as one more branch
    double error  # the share of the divided weight outside its branch's heaviest class
    uint32_t low, high  # the codes next to a lone threshold


cdef struct Plan:
    SplitKind test
    int32_t n_branches
    int32_t missing_child  # or a Route
    # A row takes the branch of the first entry whose code is no lower than its own.
    SortedEntry* entries  # each a code and a branch, in ascending order
    Py_ssize_t n_entries
    uint32_t* cuts  # a fork's codes, unless the test is of CATEGORIES


cdef struct Question:  # what one search asks of every member that takes part
    Merit* merits  # by turn
    int n_branches  # for grouping
    Plan* plan  # NULL unless the winner is being judged again


cdef struct Bench:  # one member's
    const Question* question
    ScanCallbacks judge  # the grower's own
    const uint8_t* tells_presence  # by feature: all its known values are equal
    const void* policy  # the grower's own settings
    double least_weight  # in rows
    bint weighs_every_branch  # or else only two need that much
    double* lanes  # zero between calls
    double* totals
    double* common  # the bucket of a column's common value
    Bin* groups  # one per row, and two more
    int64_t* keys  # one per row
    SortedEntry* order  # two per category


cdef struct Mix:  # of classes
    double weight
    double information  # weight times entropy, in nats
    double heaviest
    double of_lane  # the weight of the one class that was asked about


ctypedef fused ClassicSweep:
    ScalarAccumulator
    ClassAccumulator


cdef Mix mix_of(
    const SplitSearch* search, const Bin* groups, Py_ssize_t n, Py_ssize_t lane
) noexcept nogil

# Entries as groups on the bench, with a bucket for the rows that they leave out.
cdef Py_ssize_t as_groups(
    SplitSearch* search, const EncodedColumn* column, const SortedEntry* entries, Py_ssize_t n
) noexcept nogil

# Passes those groups to the bench's judge.
cdef void judge_as_groups(
    SplitSearch* search, const EncodedColumn* column, const SortedEntry* entries, Py_ssize_t n
) noexcept nogil

# One branch for each group or, given `bounds`, for the groups up to each bound.
cdef void judge_branches(
    SplitSearch* search, const EncodedColumn* column, const Bin* groups, Py_ssize_t n,
    const uint32_t* bounds,
) noexcept nogil
cdef void judge_categories(
    SplitSearch* search, const EncodedColumn* column, const Bin* groups, Py_ssize_t n
) noexcept nogil

# Passes each feature on to the bench's judge, but for those that only tell presence.
cdef ScanCallbacks judge_of_presence() noexcept


cdef inline Merit* merit_of(const SplitSearch* search) noexcept nogil:
    return (<Bench*>search.context).question.merits + search.draw_index


cdef inline double term(const NodeStats* stats, double weight) noexcept nogil:
    return class_term(stats.targets, weight, True, stats.fractional)


cdef inline double in_bits(const SplitSearch* search, double information) noexcept nogil:
    return information / (search.stats.weight * M_LN2)


cdef inline NodeStats narrowed(
    const ClassicSweep* acc, bint to_swept, double* totals
) noexcept nogil:
    """The sample as if it held only one side of a sweep, for sweeping that side in turn."""
    cdef NodeStats part = acc.stats[0]
    cdef Py_ssize_t lane
    part.weight = acc.weight if to_swept else part.weight - acc.weight
    if ClassicSweep is ScalarAccumulator:
        totals[0] = acc.sum_y if to_swept else part.totals[0] - acc.sum_y
        part.bound_scale = totals[0] * (part.weight - totals[0]) / max(part.weight, 1e-300)
    else:
        for lane in range(part.n_sums):
            totals[lane] = acc.sums[lane] if to_swept else part.totals[lane] - acc.sums[lane]
        part.terms = acc.terms if to_swept else acc.rest_terms
    part.totals = totals
    return part


cdef inline double information_left(const ClassicSweep* acc) noexcept nogil:
    """Weight times entropy, summed over both sides."""
    cdef const NodeStats* stats = acc.stats
    cdef double terms, weight = acc.weight, rest = stats.weight - weight, sum_y
    if ClassicSweep is ScalarAccumulator:
        sum_y = acc.total.sum_y - acc.sum_y
        terms = term(stats, acc.sum_y) + term(stats, weight - acc.sum_y)
        terms += term(stats, sum_y) + term(stats, rest - sum_y)
    else:
        terms = acc.terms + acc.rest_terms
    return term(stats, weight) + term(stats, rest) - terms
