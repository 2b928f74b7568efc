# The kernel of interventional SHAP: one tree, for a block of rows and a background.
#
# A known feature takes the row's value, and any other takes a background row's. Say that a row
# fails a feature at a leaf if the path's splits on that feature turn it away. Its pattern there has
# a bit for each slot (see `path_slots.pxd`) that it fails. A row and a background row reach the
# leaf together only if their patterns share no bit. If they fail m and n features, the leaf gives
# each of the n `shapley_weight(n, m)` of its value, and takes `shapley_weight(m, n)` from each of
# the m. There are two ways to sum that over the background:
#
# - By pairs. A block of rows and a block of the background descend together, and leave a subtree
#   that no pair reaches. This suits any tree, and needs memory only for the path.
# - By tables. The background's patterns are counted at each leaf, and `tabulate` turns the counts
#   into the values of every pattern. A row then needs one look-up for each slot of each leaf.
#
# A row that a split divides among its branches is a mixture of patterns.
from libc.float cimport DBL_MIN
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memset

from ..base.platform cimport lowest_bit
from ..base.simd_double cimport N_LANES, SimdDouble, broadcast, load, store
from .compile cimport ShapMerge, ShapProgram, ShapSplit, SubtreeValue
from .path_kernel cimport LARGE_BLOCK, LargeBlock, ShapWorkspace, find_lefts


cdef enum:
    PATTERN_BITS = 64
    TABLE_POINTS = 8
    MAX_TABLE_SLOTS = 16  # for which that many points are exact
    SPLITS_PER_STEP = 128  # between checks for Ctrl-C
    NO_LEAF = -1


cdef enum LeafTask:
    COUNT_PATTERNS
    LOOK_UP_PATTERNS
    COMPARE_PAIRS


cdef struct SplitPlan:  # what this kernel needs to know of a `ShapSplit`
    const ShapMerge* merges  # they hold the values of its leaves
    int32_t n_merges
    int32_t player  # the inner feature that gets its credit
    int32_t slot, n_slots
    int32_t previous  # the level of the nearest split above with the same player
    int32_t end  # the first later split that is not below it
    int32_t[2] leaves  # by side: the patterns in the tables before it; NO_LEAF if it has no value


cdef struct TreePlan:
    const ShapProgram* program
    SplitPlan* splits
    bint divides_rows
    Py_ssize_t n_patterns  # of all leaves; 0 if the tree is explained by pairs
    double* tables  # for each leaf, two arrays by pattern. Before `tabulate`, the first has counts


cdef struct EdgeRows:  # a block of rows at one level of the path, on the side last taken
    LargeBlock lefts
    LargeBlock followed  # through all the path's splits on this level's player
    uint64_t[LARGE_BLOCK] failed  # the pattern; slots past PATTERN_BITS are left out
    uint64_t[LARGE_BLOCK] divided  # the slots that only a part of the row passes
    uint32_t[LARGE_BLOCK] partners  # a bit for each background row with which it gets here
    const SplitPlan* split


cdef struct Descent:  # of a block of rows
    ShapWorkspace* block
    EdgeRows* levels
    Py_ssize_t n_rows


cdef struct WeightedPattern:
    uint64_t pattern
    double weight


cdef struct SlotFractions:  # of a row and a background row that pass a slot
    double own, other
    Py_ssize_t slot


cdef struct InterventionalWorkspace:
    Descent rows, background  # the second is only for COMPARE_PAIRS
    const double* shapley_weights  # by two counts up to PATTERN_BITS
    int32_t* players  # by slot
    int32_t* last_levels  # by slot, once `find_last_levels` has run
    LargeBlock* credits  # by slot: the fraction of the leaf's value. Zero between leaves
    SlotFractions* fractions  # scratch, by slot
    WeightedPattern* mixture  # scratch, by pattern
    double* by_point  # scratch, by pattern and point


cdef inline Py_ssize_t descend(
    InterventionalWorkspace* workspace, const TreePlan* tree, LeafTask task, Py_ssize_t i
) noexcept nogil:
    """Do the task at the leaves of some splits, from the i-th on. Return the split to go on at."""
    cdef const ShapSplit* split
    cdef const SplitPlan* plan
    cdef Py_ssize_t level, side
    for _ in range(SPLITS_PER_STEP):
        if i == tree.program.n_splits:
            break
        split, plan = &tree.program.splits[i], &tree.splits[i]
        level = (split.edge_in >> 1) + 1
        if level > 1 and not take_edge(workspace, tree, task, level - 1, split.edge_in & 1):
            i = plan.end
            continue
        workspace.rows.levels[level].split, workspace.players[plan.slot] = plan, plan.player
        find_lefts(&workspace.rows.levels[level].lefts, workspace.rows.block, split)
        if task == COMPARE_PAIRS:
            find_lefts(&workspace.background.levels[level].lefts, workspace.background.block, split)
        for side in range(2):
            if plan.leaves[side] != NO_LEAF and take_edge(workspace, tree, task, level, side):
                visit_leaf(workspace, tree, task, level, side)
        i += 1
    return i


cdef inline bint take_edge(
    InterventionalWorkspace* workspace, const TreePlan* tree, LeafTask task, Py_ssize_t level,
    bint is_right,
) noexcept nogil:
    """Return whether anything below the edge needs to be visited."""
    cdef EdgeRows* rows = &workspace.rows.levels[level]
    follow(workspace.rows.levels, level, rows.split, is_right, tree.divides_rows)
    if task != COMPARE_PAIRS:
        return True
    follow(workspace.background.levels, level, rows.split, is_right, tree.divides_rows)
    cdef uint32_t own = passing_rows(&rows.followed), reached = 0
    cdef int32_t row
    cdef uint32_t others = passing_rows(&workspace.background.levels[level].followed)
    for row in range(LARGE_BLOCK):
        rows.partners[row] = (rows - 1).partners[row] & (others | -(own >> row & 1))
        reached |= rows.partners[row]
    return reached != 0


cdef inline void follow(
    EdgeRows* levels, Py_ssize_t level, const SplitPlan* split, bint is_right, bint divides_rows
) noexcept nogil:
    cdef EdgeRows* rows = &levels[level]
    cdef const double* before = levels[split.previous].followed.of
    cdef uint64_t bit = <uint64_t>1 << split.slot if split.slot < PATTERN_BITS else 0
    cdef SimdDouble left
    cdef double followed
    cdef Py_ssize_t i, row
    for i in range(LARGE_BLOCK // N_LANES):
        row = i * N_LANES
        left = load(rows.lefts.of + row)
        if is_right:
            left = broadcast(1.0) - left
        store(rows.followed.of + row, load(before + row) * left)
    for row in range(LARGE_BLOCK):
        rows.failed[row] = (rows - 1).failed[row] | (bit if rows.followed.of[row] == 0 else 0)
    if divides_rows:
        for row in range(LARGE_BLOCK):
            followed = rows.followed.of[row]
            rows.divided[row] = (rows - 1).divided[row] & ~bit | (bit if 0 < followed < 1 else 0)


cdef inline uint32_t passing_rows(const LargeBlock* followed) noexcept nogil:
    cdef uint64_t rows = 0
    cdef Py_ssize_t row
    for row in range(LARGE_BLOCK):
        rows |= <uint64_t>(followed.of[row] > 0) << row
    return <uint32_t>rows


cdef inline uint32_t divided_rows(const EdgeRows* rows) noexcept nogil:
    cdef uint64_t found = 0
    cdef Py_ssize_t row
    for row in range(LARGE_BLOCK):
        found |= <uint64_t>(rows.divided[row] != 0) << row
    return <uint32_t>found


cdef inline void visit_leaf(
    InterventionalWorkspace* workspace, const TreePlan* tree, LeafTask task, Py_ssize_t level,
    Py_ssize_t side,
) noexcept nogil:
    cdef const EdgeRows* rows = &workspace.rows.levels[level]
    cdef bint has_mixtures = tree.divides_rows and divided_rows(rows)
    if task == COMPARE_PAIRS:
        compare_pairs(workspace, tree, level)
    elif task == COUNT_PATTERNS:
        count_patterns(workspace, level, has_mixtures, tree.tables + 2 * rows.split.leaves[side])
        return
    else:
        look_up_patterns(workspace, level, has_mixtures, tree.tables + 2 * rows.split.leaves[side])
    add_credits(workspace, rows.split, side)


cdef inline void add_credits(
    InterventionalWorkspace* workspace, const SplitPlan* split, Py_ssize_t side
) noexcept nogil:
    """Add the credits, times each of the leaf's values, to the sums, and reset them."""
    cdef const ShapWorkspace* block = workspace.rows.block
    cdef const LargeBlock* credits = workspace.credits
    cdef LargeBlock* sums
    cdef SubtreeValue value
    cdef Py_ssize_t merge, slot
    cdef Py_ssize_t i, row
    for merge in range(split.n_merges):
        value = split.merges[merge].right if side else split.merges[merge].left
        if value.mean == 0:
            continue
        for slot in range(split.n_slots):
            sums = <LargeBlock*>block.sums + workspace.players[slot] * block.n_outputs
            sums += value.output
            for i in range(LARGE_BLOCK // N_LANES):
                row = i * N_LANES
                store(
                    sums.of + row, load(sums.of + row) + value.mean * load(credits[slot].of + row)
                )
    memset(workspace.credits, 0, split.n_slots * sizeof(LargeBlock))


cdef inline void find_last_levels(
    InterventionalWorkspace* workspace, Py_ssize_t depth
) noexcept nogil:
    cdef int32_t level
    for level in range(1, depth + 1):
        workspace.last_levels[workspace.rows.levels[level].split.slot] = level


# By tables


cdef inline Py_ssize_t find_mixture(
    InterventionalWorkspace* workspace, Py_ssize_t level, Py_ssize_t row
) noexcept nogil:
    """List the patterns of a row, and return their number."""
    cdef const EdgeRows* levels = workspace.rows.levels
    cdef WeightedPattern* mixture = workspace.mixture
    cdef uint64_t divided = levels[level].divided[row]
    cdef Py_ssize_t i, slot, n = 1
    cdef double followed
    mixture[0] = WeightedPattern(levels[level].failed[row], 1)
    while divided:
        slot = lowest_bit(divided)
        divided &= divided - 1
        followed = levels[workspace.last_levels[slot]].followed.of[row]
        for i in range(n):
            mixture[n + i].pattern = mixture[i].pattern | <uint64_t>1 << slot
            mixture[n + i].weight = mixture[i].weight * (1 - followed)
            mixture[i].weight *= followed
        n *= 2
    return n


cdef inline void count_patterns(
    InterventionalWorkspace* workspace, Py_ssize_t level, bint has_mixtures, double* counts
) noexcept nogil:
    cdef const uint64_t* patterns = workspace.rows.levels[level].failed
    cdef Py_ssize_t i, row
    if not has_mixtures:
        for row in range(workspace.rows.n_rows):
            counts[patterns[row]] += 1
        return
    find_last_levels(workspace, level)
    for row in range(workspace.rows.n_rows):
        for i in range(find_mixture(workspace, level, row)):
            counts[workspace.mixture[i].pattern] += workspace.mixture[i].weight


cdef inline void tabulate(
    double* table, Py_ssize_t n_slots, const double* points, const double* weights,
    double* by_point,
) noexcept nogil:
    """Turn a leaf's counts into arrays A and B. A slot's credit is A[pattern] - B[pattern | bit].

    With each feature known with probability t, let F(t) be the number of background rows with which
    a pattern is expected to reach the leaf. It is found for all patterns, one slot at a time. A and
    B are the quadratures of F / t and F / (t (1 - t)), so that the difference is the integral of
    the derivative of F by that slot's probability, whether or not the pattern has its bit.
    """
    cdef Py_ssize_t slot, pattern, point, i, size = <Py_ssize_t>1 << n_slots
    cdef double[TABLE_POINTS] to_first, to_second
    cdef double* passing
    cdef double* failing
    cdef double first, second
    cdef SimdDouble t, passed
    for pattern in range(size):
        for point in range(TABLE_POINTS):
            by_point[pattern * TABLE_POINTS + point] = table[pattern]
    for slot in range(n_slots):
        for pattern in range(size // 2):
            passing = by_point + (pattern + (pattern >> slot << slot)) * TABLE_POINTS
            failing = passing + (<Py_ssize_t>TABLE_POINTS << slot)
            for i in range(TABLE_POINTS // N_LANES):
                t, passed = load(points + i * N_LANES), load(passing + i * N_LANES)
                store(passing + i * N_LANES, passed + t * load(failing + i * N_LANES))
                store(failing + i * N_LANES, passed * (broadcast(1.0) - t))
    for point in range(TABLE_POINTS):
        to_first[point] = weights[point] / points[point]
        to_second[point] = to_first[point] / (1 - points[point])
    for pattern in range(size):
        first = second = 0
        for point in range(TABLE_POINTS):
            first += to_first[point] * by_point[pattern * TABLE_POINTS + point]
            second += to_second[point] * by_point[pattern * TABLE_POINTS + point]
        table[pattern], table[size + pattern] = first, second


cdef inline void look_up_patterns(
    InterventionalWorkspace* workspace, Py_ssize_t level, bint has_mixtures, const double* first
) noexcept nogil:
    cdef const EdgeRows* rows = &workspace.rows.levels[level]
    cdef Py_ssize_t i, row, slot, n_slots = rows.split.n_slots
    cdef const double* second = first + (<Py_ssize_t>1 << n_slots)
    cdef LargeBlock* credits = workspace.credits
    cdef LargeBlock firsts
    cdef WeightedPattern part
    cdef uint64_t bit
    if not has_mixtures:
        for row in range(LARGE_BLOCK):
            firsts.of[row] = first[rows.failed[row]]
        for slot in range(n_slots):
            bit = <uint64_t>1 << slot
            for row in range(LARGE_BLOCK):
                credits[slot].of[row] = firsts.of[row] - second[rows.failed[row] | bit]
        return
    find_last_levels(workspace, level)
    for row in range(workspace.rows.n_rows):
        for i in range(find_mixture(workspace, level, row)):
            part = workspace.mixture[i]
            for slot in range(n_slots):
                credits[slot].of[row] += part.weight * (
                    first[part.pattern] - second[part.pattern | <uint64_t>1 << slot]
                )


# By pairs


cdef inline double shapley_weight(Py_ssize_t n, Py_ssize_t m) noexcept nogil:
    """The chance that a given one of n features is the last of them, and precedes m others."""
    cdef double weight = 1.0 / n if n else 0
    cdef Py_ssize_t i
    for i in range(1, min(n, m) + 1):
        weight *= <double>i / (max(n, m) + i)
    return weight


cdef inline Py_ssize_t count_bits(uint64_t word) noexcept nogil:
    """Compilers turn this into one instruction."""
    word -= word >> 1 & 0x5555555555555555ULL
    word = (word & 0x3333333333333333ULL) + (word >> 2 & 0x3333333333333333ULL)
    return ((word + (word >> 4)) & 0x0F0F0F0F0F0F0F0FULL) * 0x0101010101010101ULL >> 56


cdef inline void compare_pairs(
    InterventionalWorkspace* workspace, const TreePlan* tree, Py_ssize_t level
) noexcept nogil:
    cdef const EdgeRows* rows = &workspace.rows.levels[level]
    cdef const EdgeRows* others = &workspace.background.levels[level]
    # The rows that one pattern does not describe.
    cdef uint32_t own_mixed = 0, others_mixed = 0
    cdef uint32_t mixed, remaining = 0
    cdef int32_t row
    if rows.split.n_slots > PATTERN_BITS:
        own_mixed = ~own_mixed
    elif tree.divides_rows:
        own_mixed, others_mixed = divided_rows(rows), divided_rows(others)
    if own_mixed | others_mixed:
        find_last_levels(workspace, level)
    for row in range(LARGE_BLOCK):
        remaining |= <uint32_t>(rows.partners[row] != 0) << row
    while remaining:
        row = lowest_bit(remaining)
        remaining &= remaining - 1
        mixed = rows.partners[row] & (others_mixed | -(own_mixed >> row & 1))
        compare_patterns(
            workspace, row, rows.failed[row], rows.partners[row] ^ mixed, others.failed
        )
        while mixed:
            compare_fractions(workspace, tree.program, rows.split.n_slots, row, lowest_bit(mixed))
            mixed &= mixed - 1


cdef inline void compare_patterns(
    InterventionalWorkspace* workspace, Py_ssize_t row, uint64_t own, uint32_t partners,
    const uint64_t* patterns,
) noexcept nogil:
    cdef const double* weights = workspace.shapley_weights
    cdef Py_ssize_t n, m = count_bits(own)
    cdef double taken = 0
    cdef uint64_t other
    while partners:
        other = patterns[lowest_bit(partners)]
        partners &= partners - 1
        n = count_bits(other)
        taken += weights[m * (PATTERN_BITS + 1) + n]
        add_to_slots(workspace.credits, row, other, weights[n * (PATTERN_BITS + 1) + m])
    add_to_slots(workspace.credits, row, own, -taken)


cdef inline void add_to_slots(
    LargeBlock* credits, Py_ssize_t row, uint64_t slots, double credit
) noexcept nogil:
    while slots:
        credits[lowest_bit(slots)].of[row] += credit
        slots &= slots - 1


cdef inline void compare_fractions(
    InterventionalWorkspace* workspace, const ShapProgram* program, Py_ssize_t n_slots,
    Py_ssize_t row, Py_ssize_t partner,
) noexcept nogil:
    """Credit one pair of rows, for any number of slots and any fractions."""
    cdef SlotFractions* differing = workspace.fractions
    cdef Py_ssize_t i, slot, point, n = 0, n_own = 0, n_other = 0
    cdef double own, other, t, reach, given, taken, common = 1
    for slot in range(n_slots):
        own = workspace.rows.levels[workspace.last_levels[slot]].followed.of[row]
        other = workspace.background.levels[workspace.last_levels[slot]].followed.of[partner]
        if own == other:
            common *= own
        else:
            differing[n] = SlotFractions(own, other, slot)
            n, n_own, n_other = n + 1, n_own + (own - other == 1), n_other + (other - own == 1)
    if n == n_own + n_other:
        given, taken = shapley_weight(n_own, n_other), shapley_weight(n_other, n_own)
        for i in range(n):
            workspace.credits[differing[i].slot].of[row] += common * (
                given if differing[i].own == 1 else -taken
            )
        return
    for point in range(program.n_points):
        t, reach = program.points[point], program.weights[point] * common
        for i in range(n):
            reach *= differing[i].own * t + differing[i].other * (1 - t)
        for i in range(n):
            own, other = differing[i].own, differing[i].other
            workspace.credits[differing[i].slot].of[row] += (
                reach * (own - other) / max(own * t + other * (1 - t), DBL_MIN)
            )
