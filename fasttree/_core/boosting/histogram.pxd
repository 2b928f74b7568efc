# Gradient histograms in quantised integers: the kernels that build, add and subtract them.
#
# - A gradient sum and a hessian sum are packed in the two halves of one int64. One addition adds
#   both, sums do not depend on their order, and histogram subtraction is exact.
# - Each tree's scale keeps the sum of its absolute gradients under 2**31, and likewise that of its
#   hessians. Every row has a hessian of at least 1.
# - A finished histogram is cumulative: each entry sums its own bin and the feature's lower bins.
# - Rows are first added to a raw histogram of one feature group. It is not cumulative, and it is
#   all zero between uses.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from ..base.platform cimport prefetch
from ..base.simd_double cimport round_up_8
from .binned_data cimport (
    MAX_GROUP_WIDTH, BinnedData, BinnedFeature, FeatureGroup, has_sparse_group, stride_for_width,
)

ctypedef int64_t PackedGradHess

cdef enum:
    RAW_STRIDE = 256 + 8  # per byte of a dense group; a power of two would conflict in the cache
    DENSE_RAW_SIZE = MAX_GROUP_WIDTH * RAW_STRIDE
    PREFETCH_ROWS = 24


cdef inline PackedGradHess pack_grad_hess(int64_t gradient, int64_t hessian) noexcept nogil:
    return gradient * 0x100000000LL + hessian


cdef inline double gradient_of(PackedGradHess packed) noexcept nogil:
    return <int32_t>(packed >> 32)


cdef inline double hessian_of(PackedGradHess packed) noexcept nogil:
    return <int32_t>packed


cdef inline Py_ssize_t raw_histogram_size(BinnedData data) noexcept:
    cdef Py_ssize_t size = DENSE_RAW_SIZE, last = data.n_groups - 1
    if has_sparse_group(data):
        size += data.histogram_size - data.features[data.groups[last].first_feature].offset
    return size


cdef inline void build_histogram(
    const FeatureGroup* group, const uint32_t* rows, Py_ssize_t n, const PackedGradHess* grad_hess,
    PackedGradHess* raw,
) noexcept nogil:
    """Add rows to a group's raw histogram. `rows` is read PREFETCH_ROWS past its end."""
    if group.dense == NULL:
        build_sparse_histogram(group, rows, n, grad_hess, raw)
    elif group.width <= 4:
        build_of_width(group[0], 0, rows, n, grad_hess, raw)
    elif group.width <= 8:
        build_of_width(group[0], 4, rows, n, grad_hess, raw)
    elif group.width <= 12:
        build_of_width(group[0], 8, rows, n, grad_hess, raw)
    else:
        build_of_width(group[0], 12, rows, n, grad_hess, raw)


cdef inline void build_of_width(
    FeatureGroup group, Py_ssize_t base, const uint32_t* rows, Py_ssize_t n,
    const PackedGradHess* grad_hess, PackedGradHess* raw,
) noexcept nogil:
    """Each call is compiled for a constant width, which saves a fifth of its time."""
    if group.width == base + 1:
        build_dense_histogram(group.dense, base + 1, rows, n, grad_hess, raw)
    elif group.width == base + 2:
        build_dense_histogram(group.dense, base + 2, rows, n, grad_hess, raw)
    elif group.width == base + 3:
        build_dense_histogram(group.dense, base + 3, rows, n, grad_hess, raw)
    else:
        build_dense_histogram(group.dense, base + 4, rows, n, grad_hess, raw)


cdef inline void build_dense_histogram(
    const uint8_t* bins, size_t width, const uint32_t* rows, Py_ssize_t n,
    const PackedGradHess* grad_hess, PackedGradHess* raw,
) noexcept nogil:
    cdef size_t byte, stride = stride_for_width(width)
    cdef Py_ssize_t i
    cdef const uint8_t* row
    cdef uint32_t four_bytes = 0  # one load and four shifts are cheaper than four loads
    cdef PackedGradHess value
    for i in range(n):
        prefetch(bins + rows[i + PREFETCH_ROWS] * stride)
        prefetch(grad_hess + rows[i + PREFETCH_ROWS])
        row, value = bins + rows[i] * stride, grad_hess[rows[i]]
        for byte in range(width):
            if byte % 4 == 0:
                memcpy(&four_bytes, row + byte, 4)
            (raw + byte * RAW_STRIDE)[<uint8_t>(four_bytes >> 8 * (byte % 4))] += value


cdef inline void build_sparse_histogram(
    const FeatureGroup* group, const uint32_t* rows, Py_ssize_t n, const PackedGradHess* grad_hess,
    PackedGradHess* raw,
) noexcept nogil:
    cdef const int64_t* indptr = group.indptr
    cdef const uint32_t* indices = group.indices
    cdef Py_ssize_t i, j
    cdef PackedGradHess value
    for i in range(n):
        prefetch(indptr + rows[i + PREFETCH_ROWS])
        prefetch(indices + indptr[rows[min(i + PREFETCH_ROWS // 2, n - 1)]])
        value = grad_hess[rows[i]]
        for j in range(indptr[rows[i]], indptr[rows[i] + 1]):
            raw[indices[j]] += value


cdef inline void finish_histogram(
    const FeatureGroup* group, const BinnedFeature* features, PackedGradHess* raw,
    PackedGradHess total, PackedGradHess* histogram,
) noexcept nogil:
    """Write a group's part of the cumulative histogram, and clear the raw one.

    A sparse feature's common bin gets what its other bins leave of `total`. Of several histograms
    that will be added together, one is given the whole total and the others zero.
    """
    cdef const BinnedFeature* feature = features + group.first_feature
    cdef Py_ssize_t i, size, bin_
    cdef PackedGradHess* sums
    cdef PackedGradHess running
    for _ in range(group.n_features):
        sums, running, size = histogram + feature.offset, 0, round_up_8(feature.n_bins)
        if feature.multiplier > 1:
            unpack_leading_feature(feature, raw, sums, size)
            feature += 1
            continue
        for i in range(size >> 3):
            for bin_ in range(8 * i, 8 * i + 8):
                running += raw[bin_]
                sums[bin_] = running
            for bin_ in range(8 * i, 8 * i + 8):
                raw[bin_] = 0
        if group.dense == NULL:
            for bin_ in range(size):
                sums[bin_] += total - running if bin_ >= feature.common_bin else 0
        raw += size if group.dense == NULL else RAW_STRIDE
        feature += 1


cdef inline void unpack_leading_feature(
    const BinnedFeature* feature, PackedGradHess* raw, PackedGradHess* sums, Py_ssize_t size
) noexcept nogil:
    """Sum a packed byte's histogram by its leading digit, and marginalise that digit out."""
    cdef Py_ssize_t i, bin_, n = feature.multiplier
    cdef PackedGradHess running = 0
    for i in range(n):
        running += raw[i]
    sums[0] = running
    for bin_ in range(1, feature.radix):
        for i in range(n):
            running += raw[bin_ * n + i]
            raw[i] += raw[bin_ * n + i]
            raw[bin_ * n + i] = 0
        sums[bin_] = running
    for bin_ in range(feature.radix, size):
        sums[bin_] = running


cdef inline void add_histogram(
    PackedGradHess* histogram, const PackedGradHess* other, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(round_up_8(n)):
        histogram[i] += other[i]


cdef inline void subtract_histogram(
    PackedGradHess* histogram, const PackedGradHess* other, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(round_up_8(n)):
        histogram[i] -= other[i]
