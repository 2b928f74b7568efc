# The SIMD kernel of SHAP interaction values: `path_kernel.pxd`, with one more step at each merge.
#
# The Shapley interaction index of two columns is the integral, over t, of the second derivative of
# the expected prediction by the probabilities that each is known. What a split adds to its own
# column's value is proportional to `passed` of every other column above it, and so its derivative
# by such a column is that same amount times
#
#     slope = (followed - cover) / passed
#
# taken just below that column's lowest split. Each pair of splits on a path counts once, at the
# lower of the two.
#
# - A level holds the slopes of the edge that leads to it, after its REACH arrays.
from libc.float cimport DBL_MIN
from libc.stdint cimport int32_t

from ..base.simd_double cimport N_LANES, SimdDouble, broadcast, load, maximum, store
from .compile cimport CONSTANT, ShapMerge, ShapProgram, SubtreeValue
from .path_kernel cimport (
    DELTA,
    LARGE_BLOCK,
    MAX_POINTS,
    REACH,
    SMALL_BLOCK,
    LargeBlock,
    PathLevel,
    RowBlock,
    ShapWorkspace,
    SmallBlock,
    enter_root,
    enter_split,
    run_merge,
)
from .path_slots cimport PathSlots, push_split, return_to


cdef struct PairWorkspace:
    PathSlots path
    const int32_t* pairs  # by two inner features, in either order: the number of their pair
    Py_ssize_t n_inner
    double* sums  # by pair and output, of `RowBlock`


cdef inline void explain_interactions(
    const ShapWorkspace* workspace, PairWorkspace* pairs, const ShapProgram* program,
    Py_ssize_t first_point,
) noexcept nogil:
    """As `explain`, and add to the pairs' sums too."""
    if workspace.n_rows == SMALL_BLOCK:
        run_with_pairs(<SmallBlock*>NULL, workspace, pairs, program, first_point)
    else:
        run_with_pairs(<LargeBlock*>NULL, workspace, pairs, program, first_point)


cdef inline void run_with_pairs(
    RowBlock* block_type, const ShapWorkspace* workspace, PairWorkspace* pairs,
    const ShapProgram* program, Py_ssize_t first_point,
) noexcept nogil:
    cdef Py_ssize_t i, n_points = min(program.n_points - first_point, <Py_ssize_t>MAX_POINTS)
    cdef double[MAX_POINTS] points
    cdef RowBlock[MAX_POINTS] gains
    cdef RowBlock* buffers = <RowBlock*>workspace.buffers
    cdef const ShapMerge* merge = program.merges
    cdef const PathLevel* level
    cdef int32_t edge
    enter_root(block_type, workspace, program, first_point, points, n_points)
    for i in range(program.n_splits):
        edge = program.splits[i].edge_in
        level = &workspace.levels[(edge >> 1) + 1]
        enter_split(block_type, workspace, &program.splits[i], points, n_points)
        push_split(&pairs.path, edge, program.splits[i].inner)
        find_slopes(<RowBlock*>level.rows + REACH + n_points, level - 1, edge & 1, points, n_points)
        for _ in range(program.splits[i].n_merges):
            level = &workspace.levels[merge.level]
            return_to(&pairs.path, merge.level)
            find_gains(&gains[0], buffers, level, merge, n_points)
            add_to_pairs(&gains[0], workspace, pairs, merge.left.output, n_points)
            run_merge(buffers, level, merge, n_points)
            merge += 1


cdef inline void find_slopes(
    RowBlock* slopes, const PathLevel* parent, bint is_right, const double* points,
    Py_ssize_t n_points,
) noexcept nogil:
    cdef RowBlock rows = (<RowBlock*>parent.rows)[is_right]
    cdef double t, cover = parent.covers[is_right]
    cdef SimdDouble followed, passed
    cdef Py_ssize_t point
    cdef size_t i
    for point in range(n_points):
        t = points[point]
        for i in range(sizeof(RowBlock) // sizeof(SimdDouble)):
            followed = load(rows.of + i * N_LANES)
            passed = maximum(broadcast(cover * (1 - t)) + t * followed, broadcast(DBL_MIN))
            store(slopes[point].of + i * N_LANES, (followed - broadcast(cover)) / passed)


cdef inline void find_gains(
    RowBlock* gains, const RowBlock* buffers, const PathLevel* level, const ShapMerge* merge,
    Py_ssize_t n_points,
) noexcept nogil:
    """What the merge adds to the value of its own column, by point."""
    cdef const RowBlock* rows = <RowBlock*>level.rows
    cdef SimdDouble diff, weight
    cdef Py_ssize_t point
    cdef size_t i, row
    for point in range(n_points):
        for i in range(sizeof(RowBlock) // sizeof(SimdDouble)):
            row = i * N_LANES
            diff = subtree_value(buffers + point, merge.left, n_points, row)
            diff -= subtree_value(buffers + point, merge.right, n_points, row)
            weight = load(rows[REACH + point].of + row) * load(rows[<int>DELTA].of + row)
            store(gains[point].of + row, level.credit[point] * diff * weight)


cdef inline SimdDouble subtree_value(
    const RowBlock* buffers, SubtreeValue value, Py_ssize_t n_points, size_t row
) noexcept nogil:
    if value.buffer == CONSTANT:
        return broadcast(value.mean)
    return load(buffers[value.buffer * n_points].of + row)


cdef inline void add_to_pairs(
    const RowBlock* gains, const ShapWorkspace* workspace, const PairWorkspace* pairs,
    Py_ssize_t output, Py_ssize_t n_points,
) noexcept nogil:
    """Pair the column of the path's last split with each of the others."""
    cdef const PathSlots* path = &pairs.path
    cdef Py_ssize_t point, slot, other, own_slot = path.slots[path.depth]
    cdef const int32_t* numbers = pairs.pairs + path.features[own_slot] * pairs.n_inner
    cdef const RowBlock* slopes
    cdef RowBlock* sums
    cdef SimdDouble[LARGE_BLOCK] totals
    cdef size_t i, row
    for slot in range(path.n_slots):
        if slot == own_slot:
            continue
        other = path.features[slot]
        slopes = <RowBlock*>workspace.levels[path.last_levels[other] + 1].rows + REACH + n_points
        sums = <RowBlock*>pairs.sums + numbers[other] * workspace.n_outputs + output
        for i in range(sizeof(RowBlock) // sizeof(SimdDouble)):
            totals[i] = broadcast(0.0)
        for point in range(n_points):
            for i in range(sizeof(RowBlock) // sizeof(SimdDouble)):
                row = i * N_LANES
                totals[i] += load(gains[point].of + row) * load(slopes[point].of + row)
        for i in range(sizeof(RowBlock) // sizeof(SimdDouble)):
            store(sums.of + i * N_LANES, load(sums.of + i * N_LANES) + totals[i])
