# The SIMD kernels of exact split finding. See `base/cpu_dispatch.pyx`.
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from ..base.radix_sort cimport SortedEntry
from ..data.encoded_table cimport CodeView
from .best_split cimport SplitLimits
from .bounded_scan_kernel cimport (
    CoarseHistogram, build_coarse_histogram, gather_codes, mark_promising_bins,
)
from .class_counts_kernel cimport gather_and_count
from .criteria cimport Sums
from .gain_buffer cimport GainBuffer, compute_gini_proxies, compute_scalar_proxies
from .histogram_int cimport count_columns, counts_to_gain_buffer
from .node_stats cimport NodeStats
from .packed_scan_kernel cimport (
    ColumnBatch, sum_by_code, sum_by_entry, sum_by_row, sum_by_wide_code,
)
from .packed_sums cimport PackedNode, compute_packed_proxies, find_candidate, pack_node
from .random_column_kernel cimport evaluate_random_columns
from .random_split_kernel cimport RandomSplitBatch, evaluate_random_splits
from .small_node_kernel cimport LaneGroup, SmallNode, score_lanes
from .small_random_kernel cimport score_random_lanes


cdef struct SplitKernels:
    int64_t (*compute_scalar_proxies)(GainBuffer*, Py_ssize_t, Sums) noexcept nogil
    int64_t (*compute_gini_proxies)(GainBuffer*, Py_ssize_t, double) noexcept nogil
    double (*score_lanes)(const SmallNode*, LaneGroup*, Py_ssize_t) noexcept nogil
    double (*score_random_lanes)(const SmallNode*, LaneGroup*, Py_ssize_t) noexcept nogil
    void (*gather_codes)(CoarseHistogram*, CodeView, const NodeStats*, uint32_t*) noexcept nogil
    void (*build_coarse_histogram)(
        CoarseHistogram*, const NodeStats*, const uint32_t*
    ) noexcept nogil
    bint (*mark_promising_bins)(CoarseHistogram*, const NodeStats*, double) noexcept nogil
    void (*count_columns)(
        const NodeStats*, const CodeView*, Py_ssize_t, Py_ssize_t, int32_t*
    ) noexcept nogil
    Py_ssize_t (*counts_to_gain_buffer)(
        const NodeStats*, int32_t*, Py_ssize_t, Py_ssize_t, GainBuffer*, bint
    ) noexcept nogil
    void (*evaluate_random_splits)(RandomSplitBatch*, const NodeStats*) noexcept nogil
    void (*evaluate_random_columns)(RandomSplitBatch*, const NodeStats*) noexcept nogil
    void (*gather_and_count)(NodeStats*, int64_t*) noexcept nogil
    bint (*pack_node)(PackedNode*, const NodeStats*, const SplitLimits*) noexcept nogil
    void (*sum_by_code)(
        const ColumnBatch*, const uint32_t*, const uint64_t*, Py_ssize_t, uint64_t*
    ) noexcept nogil
    void (*sum_by_wide_code)(
        CodeView, const uint32_t*, const uint64_t*, Py_ssize_t, uint64_t*
    ) noexcept nogil
    void (*sum_by_row)(
        const ColumnBatch*, const uint32_t*, const uint64_t*, Py_ssize_t, uint64_t
    ) noexcept nogil
    void (*sum_by_entry)(const SortedEntry*, const uint64_t*, Py_ssize_t, uint64_t*) noexcept nogil
    int32_t (*compute_packed_proxies)(
        const PackedNode*, const uint64_t*, Py_ssize_t, int32_t*
    ) noexcept nogil
    Py_ssize_t (*find_candidate)(
        const uint64_t*, const int32_t*, Py_ssize_t, Py_ssize_t, int32_t, uint64_t, uint64_t
    ) noexcept nogil


cdef SplitKernels kernels


cdef inline void install_kernels(void* table) noexcept:
    (<SplitKernels*>table)[0] = SplitKernels(
        compute_scalar_proxies, compute_gini_proxies, score_lanes, score_random_lanes, gather_codes,
        build_coarse_histogram, mark_promising_bins, count_columns, counts_to_gain_buffer,
        evaluate_random_splits, evaluate_random_columns, gather_and_count, pack_node, sum_by_code,
        sum_by_wide_code, sum_by_row, sum_by_entry, compute_packed_proxies, find_candidate,
    )
