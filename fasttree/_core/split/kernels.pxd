# The loops that gain from wide vectors. Each is written once, inline in its own module, and
# compiled for every kind of CPU by the `kernels_*` modules. All of those give the same bits.
from libc.stdint cimport int32_t, int64_t, uint32_t

from .histogram_int cimport count_columns, counts_to_ledger
from .criteria cimport Sums
from .gain_buffer cimport Ledger, rate_classes, rate_pairs
from .random_split_kernel cimport Lottery, hold_lottery
from .bounded_scan_kernel cimport Ranges, add_up, gather_codes, open_ranges
from ..predict.engine_packed_kernel cimport Climb, climb, make_keys
from .node_stats cimport NodeStats
from ..base.radix_sort cimport SortedEntry, sort_by_counting_lower
from ..data.encoded_table cimport CodeView
from .tiny_node cimport Twig, judge_twig


cdef struct Kernels:
    int64_t (*rate_pairs)(Ledger*, Py_ssize_t, Sums) noexcept nogil
    int64_t (*rate_classes)(Ledger*, Py_ssize_t, double) noexcept nogil
    void (*judge_twig)(Twig*, const NodeStats*) noexcept nogil
    void (*gather_codes)(Ranges*, CodeView, const NodeStats*, uint32_t*) noexcept nogil
    void (*add_up)(Ranges*, const NodeStats*, const uint32_t*) noexcept nogil
    bint (*open_ranges)(Ranges*, const Ledger*, const NodeStats*, double) noexcept nogil
    void (*sort_by_counting_lower)(const SortedEntry*, SortedEntry*, Py_ssize_t, uint32_t) noexcept nogil
    void (*count_columns)(
        const NodeStats*, const CodeView*, Py_ssize_t, Py_ssize_t, int32_t*
    ) noexcept nogil
    Py_ssize_t (*counts_to_ledger)(
        const NodeStats*, int32_t*, Py_ssize_t, Py_ssize_t, Ledger*
    ) noexcept nogil
    void (*hold_lottery)(Lottery*, const NodeStats*) noexcept nogil
    bint (*make_keys)(const double*, Py_ssize_t, uint32_t, uint32_t*, Py_ssize_t) noexcept nogil
    void (*climb)(Climb*, Py_ssize_t) noexcept nogil


cdef inline void install_kernels(Kernels* kernels) noexcept:
    kernels[0] = Kernels(
        rate_pairs, rate_classes, judge_twig, gather_codes, add_up, open_ranges,
        sort_by_counting_lower, count_columns, counts_to_ledger, hold_lottery, make_keys, climb,
    )
