"""Search one feature of a node."""

from libc.stdint cimport int32_t, uint32_t

from ..base.radix_sort cimport SortedEntry, code_of, make_entry, sort_in_range
from ..data.encoded_table cimport RANKS, EncodedColumn, codes_for_node
from .accumulator cimport Bin
from .best_split cimport SplitSearch
from .bounded_scan cimport scan_ranges
from .bounded_scan_kernel cimport Ranges
from .categorical_penalty cimport (
    FEWEST_ROWS_BEYOND_CHANCE, Category, Explained, explain_beyond_chance, tally_categories,
)
from .criteria cimport GINI, PERFECT, POISSON
from .histogram cimport bucket_size
from .histogram_scan cimport join_batch
from .kernels cimport kernels
from .node_stats cimport MULTICLASS, SCALAR, NodeStats
from .scan_items cimport entries_to_bins
from .workspace cimport AT_RANDOM, FOR_THE_BEST, enter

cdef enum:
    FEWEST_ROWS_IN_RANGES = 64
    LANES_PER_SORTED_ROW = 4  # sorting and sweeping a row costs about this many lanes of a bucket


cdef void scan_feature(Scanner* scanner, ColumnSlice** drawn, Py_ssize_t draw_index) noexcept nogil:
    cdef const EncodedColumn* column = &scanner.columns[drawn[draw_index].feature]
    if drawn[draw_index].entries != NULL:
        if scanner.aim != FOR_THE_BEST or are_enough_to_win(&scanner.search, drawn[draw_index].length):
            scan_sorted(scanner, drawn[draw_index], draw_index, drawn[draw_index].entries, drawn[draw_index].length)
    elif column.layout == RANKS or not suits_buckets(scanner, column):
        scan_unsorted(scanner, drawn[draw_index], draw_index)
    else:
        join_batch(scanner, drawn, draw_index)


cdef inline bint are_enough_to_win(const SplitSearch* search, Py_ssize_t n_listed) noexcept nogil:
    """A cut parts listed rows of weight w from the rest, and gains under factor * w * W / (W - w).

    That is if their mean is as far from the node's as any row is; two vectors of class shares are
    at most the root of 2 apart. A thousandth more outweighs rounding.
    """
    cdef const NodeStats* stats = search.stats
    cdef double weight = n_listed * stats.targets.heaviest * stats.weight_scale, factor
    if 2 * weight > stats.weight:
        return True
    if stats.kind == MULTICLASS and stats.criterion == GINI:
        factor = 2
    elif stats.kind == SCALAR and stats.bound_scale and stats.criterion != POISSON:
        factor = stats.reach * stats.reach * stats.weight / stats.bound_scale
    else:
        return True
    return (
        1.001 * factor * weight * stats.weight
        >= gain_to_match(search) * (stats.weight - weight)
    )


cdef inline double gain_to_match(const SplitSearch* search) noexcept nogil:
    """Any less would lose, however it were rounded."""
    return (search.best.score - 1) * (search.stats.total_impurity / PERFECT)


cdef inline bint suits_buckets(const Scanner* scanner, const EncodedColumn* column) noexcept nogil:
    cdef const NodeStats* stats = scanner.search.stats
    if column.length * bucket_size(stats) > scanner.bucket_room:
        return False
    if stats.kind != SCALAR and stats.kind != MULTICLASS:
        return False
    return column.view.categorical or (
        column.length * stats.n_sums <= LANES_PER_SORTED_ROW * stats.n_rows
    )


cdef void scan_unsorted(Scanner* scanner, ColumnSlice* slice, Py_ssize_t draw_index) noexcept nogil:
    cdef const EncodedColumn* column = &scanner.columns[slice.feature]
    cdef const NodeStats* stats = scanner.search.stats
    cdef Ranges* ranges = scanner.ranges
    cdef uint32_t* codes = <uint32_t*>scanner.spare
    cdef SortedEntry* entries = scanner.entries
    cdef Py_ssize_t i, n_rows = stats.n_rows
    cdef bint has_many_categories = column.layout == RANKS and column.view.categorical
    if has_many_categories and n_rows < FEWEST_ROWS_BEYOND_CHANCE and scanner.aim == FOR_THE_BEST:
        return
    kernels.gather_codes(ranges, codes_for_node(column, n_rows), stats, codes)
    if ranges.lowest == ranges.highest:
        slice.length = 0
        return
    enter(scanner, slice, draw_index)
    if has_many_categories and stats.kind == SCALAR:
        scan_many_categories(scanner, column, codes)
        return
    if n_rows >= FEWEST_ROWS_IN_RANGES and stats.kind == SCALAR and stats.bound_scale and (
        scanner.aim == FOR_THE_BEST and not (scanner.search.trend or column.view.categorical)
    ):
        scan_ranges(&scanner.search, ranges, column.missing_code, entries, scanner.spare)
        return
    for i in range(n_rows):
        entries[i] = make_entry(codes[i], i)
    entries = sort_in_range(entries, scanner.spare, n_rows, ranges.lowest, ranges.highest)
    scan_sorted(scanner, slice, draw_index, entries, n_rows)


cdef inline void scan_many_categories(
    Scanner* scanner, const EncodedColumn* column, const uint32_t* codes
) noexcept nogil:
    """Count the rows, and sort the categories only if their differences could win."""
    cdef SplitSearch* search = &scanner.search
    cdef SortedEntry* present = scanner.entries
    cdef Py_ssize_t i, n = tally_categories(search.stats, codes, scanner.categories, present)
    group_categories(scanner, present, n)
    if scanner.aim == AT_RANDOM or could_win(search, scanner.groups, n):
        present = sort_in_range(
            present, scanner.spare, n, scanner.ranges.lowest, scanner.ranges.highest
        )
        group_categories(scanner, present, n)
        scanner.judge.on_categories(search, column, scanner.groups, n)
    for i in range(n):
        scanner.categories[code_of(present[i])] = Category(0, 0, 0, 0, 0)


cdef inline bint could_win(
    const SplitSearch* search, const Bin* groups, Py_ssize_t n
) noexcept nogil:
    """No grouping of categories explains more than they do apart."""
    cdef const NodeStats* stats = search.stats
    cdef Explained explained = explain_beyond_chance(stats, groups, n, search.scratch.sums)
    return explained.credit > 0 and (
        explained.credit * explained.in_all * stats.weight * (1 + 1e-9)
        >= gain_to_match(search) * stats.bound_scale
    )


cdef inline void group_categories(
    Scanner* scanner, const SortedEntry* present, Py_ssize_t n
) noexcept nogil:
    cdef Category* category
    cdef Py_ssize_t i
    for i in range(n):
        category = scanner.categories + code_of(present[i])
        scanner.groups[i] = Bin(
            code_of(present[i]), <int32_t>category.n_rows, <double*>category, NULL
        )


cdef inline void scan_sorted(
    Scanner* scanner, const ColumnSlice* slice, Py_ssize_t draw_index, const SortedEntry* entries, Py_ssize_t n
) noexcept nogil:
    cdef const EncodedColumn* column = &scanner.columns[slice.feature]
    enter(scanner, slice, draw_index)
    if column.view.categorical:
        n = entries_to_bins(entries, n, scanner.groups)
        scanner.judge.on_categories(&scanner.search, column, scanner.groups, n)
    else:
        scanner.judge.on_entries(&scanner.search, column, entries, n)
