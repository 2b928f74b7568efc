# The SIMD kernel of path-dependent TreeSHAP, by quadrature: one tree, for a block of rows.
#
# Let each column be known with probability t. A column's Shapley value is the integral, over t in
# (0, 1), of what knowing it adds to the expected prediction. At a split, let `cover` be the
# fraction of the training weight that gets through the splits above it on the same column, and
# `followed` the fraction of the row that does. With `fraction` of the weight going left:
#
#     delta  = followed * (how much of the row goes left - fraction)
#     passed = cover * (1 - t) + followed * t
#     probability of going left = fraction + delta * t / passed
#     the column's value       += delta * cover / passed² * reach * (left value - right value)
#
# `reach`, the probability of arriving, is carried down, and the expected values are merged upwards.
#
# - `followed` is 1 wherever `delta` is not 0, so all rows share the divisions. A model that
#   `splits_fractions` breaks this, so each of its blocks holds a single row.
# - Rows never mix, so a row's bits depend on neither the rest of its block nor the vector width.
from libc.stdint cimport int32_t, uint32_t

from ..base.simd_double cimport N_LANES, SimdDouble, broadcast, load, store, where_less, where_nan
from ..data.matrix cimport ExactValue, exceeds
from .compile cimport CONSTANT, NUMERIC, WIDE_NUMERIC, ShapLists, ShapMerge, ShapProgram, ShapSplit


cdef enum:
    SMALL_BLOCK = 8
    LARGE_BLOCK = 32  # one for each bit of `ShapWorkspace.rows_with`
    MAX_POINTS = 16  # in one pass; a multiple of N_LANES


cdef struct SmallBlock:
    double[SMALL_BLOCK] of


cdef struct LargeBlock:
    double[LARGE_BLOCK] of


ctypedef fused RowBlock:  # a number for each row of a block
    SmallBlock
    LargeBlock

ctypedef const double* ValueBuffer

ctypedef fused LeftValue:
    double
    ValueBuffer

ctypedef fused RightValue:
    double
    ValueBuffer


cdef enum LevelArray:  # of a level's `RowBlock`
    FOLLOWED = 0  # for each side
    DELTA = 2
    REACH = 3  # for each point, times the point's weight


cdef struct PathLevel:
    double[MAX_POINTS] known  # by point: t / passed
    double[MAX_POINTS] credit  # by point: cover / passed²
    double[2] fractions  # by side
    double[2] covers
    double* rows
    double* sums  # of its split's column


cdef struct ShapWorkspace:  # each array of doubles holds `RowBlock`
    PathLevel* levels
    double* buffers  # by buffer and point
    double* values  # by inner feature
    double* remainders  # by inner feature, if there are wide thresholds
    uint32_t** rows_with  # by inner feature and category: a bit for each row
    double* sums  # by inner feature and output
    Py_ssize_t n_outputs
    Py_ssize_t n_rows  # SMALL_BLOCK or LARGE_BLOCK
    bint is_single_row


cdef inline void explain(
    const ShapWorkspace* workspace, const ShapProgram* program, Py_ssize_t first_point
) noexcept nogil:
    """Add to the sums what the next MAX_POINTS points contribute."""
    if workspace.n_rows == SMALL_BLOCK:
        run_program(<SmallBlock*>NULL, workspace, program, first_point)
    else:
        run_program(<LargeBlock*>NULL, workspace, program, first_point)


cdef inline void run_program(
    RowBlock* block_type, const ShapWorkspace* workspace, const ShapProgram* program,
    Py_ssize_t first_point,
) noexcept nogil:
    cdef Py_ssize_t i, n_points = min(program.n_points - first_point, <Py_ssize_t>MAX_POINTS)
    cdef double[MAX_POINTS] points
    cdef const ShapMerge* merge = program.merges
    enter_root(block_type, workspace, program, first_point, points, n_points)
    for i in range(program.n_splits):
        enter_split(block_type, workspace, &program.splits[i], points, n_points)
        for _ in range(program.splits[i].n_merges):
            run_merge(<RowBlock*>workspace.buffers, &workspace.levels[merge.level], merge, n_points)
            merge += 1


cdef inline void enter_root(
    RowBlock* block_type, const ShapWorkspace* workspace, const ShapProgram* program,
    Py_ssize_t first_point, double* points, Py_ssize_t n_points,
) noexcept nogil:
    """Set level 0, and pad the points of this pass to MAX_POINTS."""
    cdef PathLevel* level = workspace.levels
    cdef RowBlock* rows = <RowBlock*>level.rows
    cdef Py_ssize_t i
    for i in range(MAX_POINTS):
        points[i] = program.points[first_point + min(i, n_points - 1)]
    level.fractions[0] = level.covers[0] = 1
    fill(&rows[<int>FOLLOWED], 1)
    fill(&rows[<int>DELTA], 0)
    for i in range(n_points):
        level.known[i] = 0
        fill(&rows[REACH + i], program.weights[first_point + i])


cdef inline void enter_split(
    RowBlock* block_type, const ShapWorkspace* workspace, const ShapSplit* split,
    const double* points, Py_ssize_t n_points,
) noexcept nogil:
    cdef PathLevel* level = &workspace.levels[(split.edge_in >> 1) + 1]
    cdef RowBlock* rows = <RowBlock*>level.rows
    level.sums = <double*>(<RowBlock*>workspace.sums + split.inner * workspace.n_outputs)
    evaluate_split(rows, workspace, split)
    compute_point_factors(level, workspace, split, points, n_points)
    propagate_reach(rows, level - 1, split.edge_in & 1, n_points)


cdef inline void fill(RowBlock* rows, double value) noexcept nogil:
    cdef size_t row
    for row in range(sizeof(RowBlock) // 8):
        rows.of[row] = value


cdef inline void evaluate_split(
    RowBlock* rows, const ShapWorkspace* workspace, const ShapSplit* split
) noexcept nogil:
    """Compute the delta, and how much of each row has followed the path to each side."""
    cdef const PathLevel* last = &workspace.levels[split.last_edge >> 1]
    cdef const RowBlock* before = <RowBlock*>last.rows + (split.last_edge & 1)
    cdef SimdDouble left, followed, fraction = broadcast(split.fraction)
    cdef RowBlock lefts
    cdef size_t i, row
    find_lefts(&lefts, workspace, split)
    for i in range(sizeof(RowBlock) // sizeof(SimdDouble)):
        row = i * N_LANES
        left, followed = load(lefts.of + row), load(before.of + row)
        store(rows[<int>DELTA].of + row, followed * (left - fraction))
        store(rows[<int>FOLLOWED].of + row, followed * left)
        store(rows[FOLLOWED + 1].of + row, followed - followed * left)


cdef inline void find_lefts(
    RowBlock* lefts, const ShapWorkspace* workspace, const ShapSplit* split
) noexcept nogil:
    """How much of each row the split sends left."""
    cdef const RowBlock* values = <RowBlock*>workspace.values + split.inner
    cdef SimdDouble threshold = broadcast(split.threshold), missing = broadcast(split.missing)
    cdef SimdDouble value, left
    cdef size_t i, row
    if split.kind == WIDE_NUMERIC:
        compare_exactly(lefts, values, <RowBlock*>workspace.remainders + split.inner, split)
    elif split.kind != NUMERIC:
        evaluate_categories(lefts, split.lists, workspace.rows_with[split.inner])
    for i in range(sizeof(RowBlock) // sizeof(SimdDouble)):
        row = i * N_LANES
        value = load(values.of + row)
        if split.kind == NUMERIC:
            left = where_less(threshold, value, broadcast(0.0), broadcast(1.0))
        else:
            left = load(lefts.of + row)
        store(lefts.of + row, where_nan(value, missing, left))


cdef inline void compare_exactly(
    RowBlock* lefts, const RowBlock* values, const RowBlock* remainders, const ShapSplit* split
) noexcept nogil:
    cdef ExactValue threshold = ExactValue(split.threshold, split.remainder)
    cdef size_t row
    for row in range(sizeof(RowBlock) // 8):
        lefts.of[row] = not exceeds(
            ExactValue(values.of[row], <int32_t>remainders.of[row]), threshold
        )


cdef inline void evaluate_categories(
    RowBlock* lefts, const ShapLists* lists, const uint32_t* rows_with
) noexcept nogil:
    cdef uint32_t left = 0, listed
    cdef double unlisted = lists.unlisted
    cdef Py_ssize_t i
    cdef uint32_t row
    for i in range(lists.n_left):
        left |= rows_with[lists.categories[i]]
    listed = left
    for i in range(lists.n_left, lists.n_both):
        listed |= rows_with[lists.categories[i]]
    for row in range(sizeof(RowBlock) // 8):
        lefts.of[row] = <int32_t>(left >> row & 1) + <int32_t>(~listed >> row & 1) * unlisted


cdef inline void compute_point_factors(
    PathLevel* level, const ShapWorkspace* workspace, const ShapSplit* split, const double* points,
    Py_ssize_t n_points,
) noexcept nogil:
    cdef const PathLevel* last = &workspace.levels[split.last_edge >> 1]
    cdef double cover = last.covers[split.last_edge & 1], followed = 1
    cdef SimdDouble t, inverse
    cdef Py_ssize_t i = 0
    if workspace.is_single_row:  # a row off the path has no delta, and must not divide by zero
        followed = max(last.rows[(split.last_edge & 1) * workspace.n_rows], 1e-100)
    level.fractions[0], level.fractions[1] = split.fraction, 1 - split.fraction
    level.covers[0], level.covers[1] = cover * level.fractions[0], cover * level.fractions[1]
    while i < n_points:
        t = load(points + i)
        inverse = broadcast(1.0) / (cover * (broadcast(1.0) - t) + followed * t)
        store(level.known + i, t * inverse)
        store(level.credit + i, cover * inverse * inverse)
        i += N_LANES


cdef inline void propagate_reach(
    RowBlock* rows, const PathLevel* parent, bint is_right, Py_ssize_t n_points
) noexcept nogil:
    cdef const RowBlock* above = <RowBlock*>parent.rows
    cdef RowBlock delta = above[<int>DELTA]
    cdef double known, fraction = parent.fractions[is_right], sign = 1 - 2 * is_right
    cdef Py_ssize_t point
    cdef size_t i, row
    for point in range(n_points):
        known = sign * parent.known[point]
        for i in range(sizeof(RowBlock) // sizeof(SimdDouble)):
            row = i * N_LANES
            store(
                rows[REACH + point].of + row,
                load(above[REACH + point].of + row) * (fraction + known * load(delta.of + row)),
            )


cdef inline void run_merge(
    RowBlock* buffers, const PathLevel* level, const ShapMerge* merge, Py_ssize_t n_points
) noexcept nogil:
    cdef RowBlock* result = &buffers[merge.buffer * n_points]
    cdef RowBlock* sums = <RowBlock*>level.sums + merge.left.output
    cdef ValueBuffer left = <ValueBuffer>&buffers[max(merge.left.buffer, 0) * n_points]
    cdef ValueBuffer right = <ValueBuffer>&buffers[max(merge.right.buffer, 0) * n_points]
    if merge.left.buffer == CONSTANT and merge.right.buffer == CONSTANT:
        combine(result, sums, level, merge.left.mean, merge.right.mean, n_points)
    elif merge.left.buffer == CONSTANT:
        combine(result, sums, level, merge.left.mean, right, n_points)
    elif merge.right.buffer == CONSTANT:
        combine(result, sums, level, left, merge.right.mean, n_points)
    else:
        combine(result, sums, level, left, right, n_points)


cdef inline void combine(
    RowBlock* result, RowBlock* sums, const PathLevel* level, LeftValue left, RightValue right,
    Py_ssize_t n_points,
) noexcept nogil:
    cdef RowBlock* rows = <RowBlock*>level.rows
    cdef const double* delta = rows[<int>DELTA].of
    cdef double known, credit, fraction = level.fractions[0]
    cdef SimdDouble[LARGE_BLOCK] gains
    cdef SimdDouble base, diff
    cdef Py_ssize_t point
    cdef size_t i, row, offset
    for i in range(sizeof(RowBlock) // sizeof(SimdDouble)):
        gains[i] = broadcast(0.0)
    for point in range(n_points):
        known, credit = level.known[point], level.credit[point]
        for i in range(sizeof(RowBlock) // sizeof(SimdDouble)):
            row = i * N_LANES
            offset = point * (sizeof(RowBlock) // 8) + row
            base = value_at(right, offset)
            diff = value_at(left, offset) - base
            gains[i] += credit * diff * load(rows[REACH + point].of + row)
            store(result[point].of + row, base + diff * (fraction + known * load(delta + row)))
    for i in range(sizeof(RowBlock) // sizeof(SimdDouble)):
        row = i * N_LANES
        store(sums.of + row, load(sums.of + row) + gains[i] * load(delta + row))


cdef inline SimdDouble value_at(LeftValue values, size_t offset) noexcept nogil:
    if LeftValue is double:
        return broadcast(values)
    else:
        return load(values + offset)
