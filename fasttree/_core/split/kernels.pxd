# The SIMD kernels of exact split finding. See `base/cpu_dispatch.pyx`.
from libc.stdint cimport int32_t, int64_t, uint32_t

from ..data.encoded_table cimport CodeView
from .bounded_scan_kernel cimport (
    CoarseHistogram, build_coarse_histogram, gather_codes, mark_promising_bins,
)
from .criteria cimport Sums
from .gain_buffer cimport GainBuffer, compute_gini_proxies, compute_scalar_proxies
from .histogram_int cimport count_columns, counts_to_gain_buffer
from .node_stats cimport NodeStats
from .random_split_kernel cimport RandomSplitBatch, evaluate_random_splits
from .tiny_node cimport TinyNode, search_tiny_node


cdef struct SplitKernels:
    int64_t (*compute_scalar_proxies)(GainBuffer*, Py_ssize_t, Sums) noexcept nogil
    int64_t (*compute_gini_proxies)(GainBuffer*, Py_ssize_t, double) noexcept nogil
    void (*search_tiny_node)(TinyNode*, const NodeStats*) noexcept nogil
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


cdef SplitKernels kernels


cdef inline void install_kernels(void* table) noexcept:
    (<SplitKernels*>table)[0] = SplitKernels(
        compute_scalar_proxies, compute_gini_proxies, search_tiny_node, gather_codes,
        build_coarse_histogram, mark_promising_bins, count_columns, counts_to_gain_buffer,
        evaluate_random_splits,
    )
