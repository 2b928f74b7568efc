# SHAP values of one tree for a block of rows. Compiled for each kind of CPU, as kernels.pxd is.
#
# Let each column be known with chance t. A column's Shapley value is the integral, over t in
# (0, 1), of what knowing it adds to the expected answer. At a fork, with the tests above it on the
# same column passed by a part `cover` of the training weight and by a part `followed` of the row:
#
#     pull   = followed * (how much of the row goes left - share)
#     passed = cover * (1 - t) + followed * t
#     chance of going left = share + pull * t / passed
#     the column's value  += pull * cover / passed² * reach * (left answer - right answer)
#
# `reach`, the chance of arriving, is carried down, and the expected answers are merged upwards.
#
# - `followed` is 1 wherever `pull` is not 0, so that all rows share the divisions. Trees that
#   `retests_blends` break this, and their rows come one to a block, as a `lone_row`.
# - Rows never mix, so a row's bits depend on neither the rest of its block nor the vectors' width.
from libc.stdint cimport int32_t, uint32_t

from ..base.simd_double cimport N_LANES, SimdDouble, broadcast, load, store, where_less, where_nan
from ..data.matrix cimport ExactValue, exceeds
from .compile cimport BOUND, CONSTANT, WIDE_BOUND, Fork, Lists, Merge, Program


cdef enum:
    FEW_ROWS = 8
    MANY_ROWS = 32  # one for each bit of `Workspace.rows_with`
    MOST_POINTS = 16  # in one pass; a multiple of N_LANES


cdef struct Few:
    double[FEW_ROWS] of


cdef struct Many:
    double[MANY_ROWS] of


ctypedef fused Rows:  # a number for each row of a block
    Few
    Many

ctypedef const double* Buffer

ctypedef fused Left:
    double
    Buffer

ctypedef fused Right:
    double
    Buffer


cdef enum Part:  # of a level's `Rows`
    FOLLOWED = 0  # for each side
    PULL = 2
    REACH = 3  # for each point, times the point's weight


cdef struct Level:
    double[MOST_POINTS] known  # by point: t / passed
    double[MOST_POINTS] credit  # by point: cover / passed²
    double[2] shares  # by side
    double[2] covers
    double* rows
    double* sums  # of its fork's column


cdef struct Workspace:  # each array of doubles holds `Rows`
    Level* levels
    double* buffers  # by buffer and point
    double* values  # by slot
    double* remainders  # by slot, if there are wide bounds
    uint32_t** rows_with  # by slot and category
    double* sums  # by slot and output
    Py_ssize_t n_outputs
    Py_ssize_t n_rows  # FEW_ROWS or MANY_ROWS
    bint lone_row


cdef inline void explain(
    const Workspace* space, const Program* program, Py_ssize_t first_point
) noexcept nogil:
    """Add to the sums what the next MOST_POINTS points contribute."""
    if space.n_rows == FEW_ROWS:
        run(<Few*>NULL, space, program, first_point)
    else:
        run(<Many*>NULL, space, program, first_point)


cdef inline void run(
    Rows* kind, const Workspace* space, const Program* program, Py_ssize_t first_point
) noexcept nogil:
    cdef Py_ssize_t i, n_points = min(program.n_points - first_point, <Py_ssize_t>MOST_POINTS)
    cdef double[MOST_POINTS] points
    cdef const Fork* fork
    cdef const Merge* merge = program.merges
    cdef Level* level = space.levels
    cdef Rows* rows = <Rows*>level.rows
    for i in range(MOST_POINTS):
        points[i] = program.points[first_point + min(i, n_points - 1)]
    level.shares[0] = level.covers[0] = 1
    fill(&rows[<int>FOLLOWED], 1)
    fill(&rows[<int>PULL], 0)
    for i in range(n_points):
        level.known[i] = 0
        fill(&rows[REACH + i], program.weights[first_point + i])

    for i in range(program.n_forks):
        fork = &program.forks[i]
        level = &space.levels[(fork.way_in >> 1) + 1]
        level.sums = <double*>(<Rows*>space.sums + fork.slot * space.n_outputs)
        rows = <Rows*>level.rows
        divide_rows(rows, space, fork)
        weigh_points(level, space, fork, points, n_points)
        carry_down(rows, level - 1, fork.way_in & 1, n_points)
        for _ in range(fork.n_merges):
            carry_up(<Rows*>space.buffers, &space.levels[merge.level], merge, n_points)
            merge += 1


cdef inline void fill(Rows* rows, double value) noexcept nogil:
    cdef size_t row
    for row in range(sizeof(Rows) // 8):
        rows.of[row] = value


cdef inline void divide_rows(Rows* rows, const Workspace* space, const Fork* fork) noexcept nogil:
    """Find the pull, and how much of each row has followed the path to each side."""
    cdef const Rows* values = <Rows*>space.values + fork.slot
    cdef const Rows* before = <Rows*>space.levels[fork.last_way >> 1].rows + (fork.last_way & 1)
    cdef SimdDouble bound = broadcast(fork.bound), missing = broadcast(fork.missing)
    cdef SimdDouble value, left, followed, share = broadcast(fork.share)
    cdef Rows lefts
    cdef size_t i, row
    if fork.test == BOUND:
        for i in range(sizeof(Rows) // sizeof(SimdDouble)):
            value = load(values.of + i * N_LANES)
            store(lefts.of + i * N_LANES, where_less(bound, value, broadcast(0.0), broadcast(1.0)))
    elif fork.test == WIDE_BOUND:
        compare_exactly(&lefts, values, <Rows*>space.remainders + fork.slot, fork)
    else:
        look_up(&lefts, fork.lists, space.rows_with[fork.slot])
    for i in range(sizeof(Rows) // sizeof(SimdDouble)):
        row = i * N_LANES
        left = where_nan(load(values.of + row), missing, load(lefts.of + row))
        followed = load(before.of + row)
        store(rows[<int>PULL].of + row, followed * (left - share))
        store(rows[<int>FOLLOWED].of + row, followed * left)
        store(rows[FOLLOWED + 1].of + row, followed - followed * left)


cdef inline void compare_exactly(
    Rows* lefts, const Rows* values, const Rows* remainders, const Fork* fork
) noexcept nogil:
    cdef ExactValue bound = ExactValue(fork.bound, fork.remainder)
    cdef size_t row
    for row in range(sizeof(Rows) // 8):
        lefts.of[row] = not exceeds(ExactValue(values.of[row], <int32_t>remainders.of[row]), bound)


cdef inline void look_up(Rows* lefts, const Lists* lists, const uint32_t* rows_with) noexcept nogil:
    cdef uint32_t left = 0, listed
    cdef double unlisted = lists.unlisted
    cdef Py_ssize_t i
    cdef uint32_t row
    for i in range(lists.n_left):
        left |= rows_with[lists.categories[i]]
    listed = left
    for i in range(lists.n_left, lists.n_both):
        listed |= rows_with[lists.categories[i]]
    for row in range(sizeof(Rows) // 8):
        lefts.of[row] = <int32_t>(left >> row & 1) + <int32_t>(~listed >> row & 1) * unlisted


cdef inline void weigh_points(
    Level* level, const Workspace* space, const Fork* fork, const double* points,
    Py_ssize_t n_points,
) noexcept nogil:
    cdef const Level* last = &space.levels[fork.last_way >> 1]
    cdef double cover = last.covers[fork.last_way & 1], followed = 1
    cdef SimdDouble t, inverse
    cdef Py_ssize_t i = 0
    if space.lone_row:  # one that has left the path has no pull, and must not divide by zero
        followed = max(last.rows[(fork.last_way & 1) * space.n_rows], 1e-100)
    level.shares[0], level.shares[1] = fork.share, 1 - fork.share
    level.covers[0], level.covers[1] = cover * level.shares[0], cover * level.shares[1]
    while i < n_points:
        t = load(points + i)
        inverse = broadcast(1.0) / (cover * (broadcast(1.0) - t) + followed * t)
        store(level.known + i, t * inverse)
        store(level.credit + i, cover * inverse * inverse)
        i += N_LANES


cdef inline void carry_down(
    Rows* rows, const Level* parent, bint is_right, Py_ssize_t n_points
) noexcept nogil:
    cdef const Rows* above = <Rows*>parent.rows
    cdef Rows pull = above[<int>PULL]
    cdef double known, share = parent.shares[is_right], sign = 1 - 2 * is_right
    cdef Py_ssize_t point
    cdef size_t i, row
    for point in range(n_points):
        known = sign * parent.known[point]
        for i in range(sizeof(Rows) // sizeof(SimdDouble)):
            row = i * N_LANES
            store(
                rows[REACH + point].of + row,
                load(above[REACH + point].of + row) * (share + known * load(pull.of + row)),
            )


cdef inline void carry_up(
    Rows* buffers, const Level* level, const Merge* merge, Py_ssize_t n_points
) noexcept nogil:
    cdef Rows* result = &buffers[merge.buffer * n_points]
    cdef Rows* sums = <Rows*>level.sums + merge.left.output
    cdef Buffer left = <Buffer>&buffers[max(merge.left.buffer, 0) * n_points]
    cdef Buffer right = <Buffer>&buffers[max(merge.right.buffer, 0) * n_points]
    if merge.left.buffer == CONSTANT and merge.right.buffer == CONSTANT:
        mix(result, sums, level, merge.left.mean, merge.right.mean, n_points)
    elif merge.left.buffer == CONSTANT:
        mix(result, sums, level, merge.left.mean, right, n_points)
    elif merge.right.buffer == CONSTANT:
        mix(result, sums, level, left, merge.right.mean, n_points)
    else:
        mix(result, sums, level, left, right, n_points)


cdef inline void mix(
    Rows* result, Rows* sums, const Level* level, Left left, Right right, Py_ssize_t n_points
) noexcept nogil:
    cdef Rows* rows = <Rows*>level.rows
    cdef const double* pull = rows[<int>PULL].of
    cdef double known, credit, share = level.shares[0]
    cdef SimdDouble[MANY_ROWS] gains
    cdef SimdDouble base, gap
    cdef Py_ssize_t point
    cdef size_t i, row, place
    for i in range(sizeof(Rows) // sizeof(SimdDouble)):
        gains[i] = broadcast(0.0)
    for point in range(n_points):
        known, credit = level.known[point], level.credit[point]
        for i in range(sizeof(Rows) // sizeof(SimdDouble)):
            row = i * N_LANES
            place = point * (sizeof(Rows) // 8) + row
            base = answer_at(right, place)
            gap = answer_at(left, place) - base
            gains[i] += credit * gap * load(rows[REACH + point].of + row)
            store(result[point].of + row, base + gap * (share + known * load(pull + row)))
    for i in range(sizeof(Rows) // sizeof(SimdDouble)):
        row = i * N_LANES
        store(sums.of + row, load(sums.of + row) + gains[i] * load(pull + row))


cdef inline SimdDouble answer_at(Left answers, size_t place) noexcept nogil:
    if Left is double:
        return broadcast(answers)
    else:
        return load(answers + place)
