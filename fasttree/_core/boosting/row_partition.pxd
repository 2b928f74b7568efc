# A shard is a stretch of rows that one thread usually has to itself, and so keeps in its cache.
#
# - It has two lists of them: the tree's sample, and the riders, which only need its answers. A
#   node is a slice of each list in every shard. Rows ascend within a slice.
# - Lists can be read ROWS_AHEAD past their ends.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from ..base.fast_math cimport bits_to_float
from .histogram cimport Cell, make_cell
from .losses cimport GradHess


cdef struct RowRange:
    int32_t start, n


cdef struct NodeRows:
    RowRange sampled, unsampled


cdef struct Shard:
    Py_ssize_t first_row, n_rows
    uint32_t* sampled
    uint32_t* unsampled
    uint32_t* spill
    Cell total  # of the sample
    int64_t squares  # of its gradients
    char[128] padding  # so that two threads never write to the same cache line


cdef struct Units:  # of a tree's cells
    double per_gradient, per_hessian


cdef struct Draw:  # of one tree's sample
    Units units
    const uint8_t* held_out
    uint32_t seed
    uint32_t highest_drawn  # a row is drawn if its random number is no higher


cdef inline NodeRows start_shard(Shard* shard, GradHess* slopes, const Draw* given) noexcept nogil:
    """Turn the slopes into cells, which are zero outside the sample, and list the rows."""
    cdef Draw draw = given[0]
    cdef Py_ssize_t i, n_drawn = 0, n = shard.n_rows, first = shard.first_row
    cdef uint32_t* sampled = shard.sampled
    cdef uint32_t* unsampled = shard.unsampled
    cdef uint32_t* is_drawn = shard.spill
    cdef uint32_t number
    cdef Cell cell, total = 0
    cdef int64_t squares = 0

    for i in range(n):
        number = (<uint32_t>(first + i) + draw.seed) * 0x9E3779B1U
        number = (number ^ number >> 15) * 0x85EBCA6BU
        number = (number ^ number >> 13) * 0xC2B2AE35U
        is_drawn[i] = (number <= draw.highest_drawn) & (draw.held_out[first + i] == 0)
    slopes += first
    for i in range(n):
        memcpy(&cell, slopes + i, 8)
        cell = make_cell(
            rounded(bits_to_float(<int32_t>cell) * draw.units.per_gradient),
            max(rounded(bits_to_float(cell >> 32) * draw.units.per_hessian), 1),
        ) & -<int64_t>is_drawn[i]
        memcpy(slopes + i, &cell, 8)
        total += cell
        squares += <int64_t><int32_t>(cell >> 32) * <int32_t>(cell >> 32)
        n_drawn += is_drawn[i]
    shard.total, shard.squares = total, squares
    if n_drawn == n:
        for i in range(n):
            sampled[i] = first + i
    else:
        n_drawn = 0
        for i in range(n):
            sampled[n_drawn], unsampled[i - n_drawn] = first + i, first + i
            n_drawn += is_drawn[i]
    return NodeRows(RowRange(0, n_drawn), RowRange(0, n - n_drawn))


cdef inline int64_t rounded(double value) noexcept nogil:
    cdef int64_t bits
    value += 6755399441055744.0
    memcpy(&bits, &value, 8)
    return bits - 0x4338000000000000LL


cdef inline void add_to_scores(
    const Shard* shard, NodeRows node, double value, double* scores
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(node.sampled.start, node.sampled.start + node.sampled.n):
        scores[shard.sampled[i]] += value
    for i in range(node.unsampled.start, node.unsampled.start + node.unsampled.n):
        scores[shard.unsampled[i]] += value


cdef inline void divide_slices(
    Shard* shard, NodeRows whole, const uint8_t* bins, const uint8_t* sides, NodeRows* left,
    NodeRows* right,
) noexcept nogil:
    cdef RowRange sampled = whole.sampled, unsampled = whole.unsampled
    cdef int32_t n = divide_slice(shard.sampled + sampled.start, sampled.n, shard.spill, bins, sides)
    left.sampled, right.sampled = RowRange(sampled.start, n), RowRange(sampled.start + n, sampled.n - n)
    n = divide_slice(shard.unsampled + unsampled.start, unsampled.n, shard.spill, bins, sides)
    left.unsampled, right.unsampled = RowRange(unsampled.start, n), RowRange(unsampled.start + n, unsampled.n - n)


cdef inline Py_ssize_t divide_slice(
    uint32_t* rows, Py_ssize_t n, uint32_t* spill, const uint8_t* bins, const uint8_t* sides
) noexcept nogil:
    """Stable. `sides` is by bin. Returns how many rows went left."""
    cdef uint32_t[8] batch
    cdef size_t[8] goes_right
    cdef size_t i, j, n_right = 0
    for i in range(0, <size_t>n & ~7, 8):  # loads first, since each store's address waits on some
        for j in range(8):
            batch[j] = rows[i + j]
            goes_right[j] = sides[bins[batch[j]]]
        for j in range(8):
            rows[i + j - n_right], spill[n_right] = batch[j], batch[j]
            n_right += goes_right[j]
    for i in range(<size_t>n & ~7, <size_t>n):
        batch[0] = rows[i]
        rows[i - n_right], spill[n_right] = batch[0], batch[0]
        n_right += sides[bins[batch[0]]]
    memcpy(rows + n - n_right, spill, n_right * sizeof(uint32_t))
    return n - n_right
