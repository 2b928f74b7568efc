# The SIMD kernels of exact split finding. See `base/cpu_dispatch.pyx`.
from libc.stdint cimport int32_t, int64_t, uint32_t

from ..data.encoded_table cimport CodeView
from .bounded_scan_kernel cimport Ranges, add_up, gather_codes, open_ranges
from .criteria cimport Sums
from .gain_buffer cimport Ledger, rate_classes, rate_pairs
from .histogram_int cimport count_columns, counts_to_ledger
from .node_stats cimport NodeStats
from .random_split_kernel cimport Lottery, hold_lottery
from .tiny_node cimport Twig, judge_twig


cdef struct SplitKernels:
    int64_t (*rate_pairs)(Ledger*, Py_ssize_t, Sums) noexcept nogil
    int64_t (*rate_classes)(Ledger*, Py_ssize_t, double) noexcept nogil
    void (*judge_twig)(Twig*, const NodeStats*) noexcept nogil
    void (*gather_codes)(Ranges*, CodeView, const NodeStats*, uint32_t*) noexcept nogil
    void (*add_up)(Ranges*, const NodeStats*, const uint32_t*) noexcept nogil
    bint (*open_ranges)(Ranges*, const Ledger*, const NodeStats*, double) noexcept nogil
    void (*count_columns)(
        const NodeStats*, const CodeView*, Py_ssize_t, Py_ssize_t, int32_t*
    ) noexcept nogil
    Py_ssize_t (*counts_to_ledger)(
        const NodeStats*, int32_t*, Py_ssize_t, Py_ssize_t, Ledger*
    ) noexcept nogil
    void (*hold_lottery)(Lottery*, const NodeStats*) noexcept nogil


cdef SplitKernels kernels


cdef inline void install_kernels(void* table) noexcept:
    (<SplitKernels*>table)[0] = SplitKernels(
        rate_pairs, rate_classes, judge_twig, gather_codes, add_up, open_ranges,
        count_columns, counts_to_ledger, hold_lottery,
    )
