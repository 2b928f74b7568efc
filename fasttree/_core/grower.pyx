"""The two steps of growing a binary tree: examine a bud, and divide it."""

cimport cython
from libc.math cimport INFINITY, M_LN2, floor
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from .arena cimport arena_free, arena_take, arena_take_zeroed
from .contest cimport Limits, Split
from .criteria cimport GAIN_RATIO, MISCLASSIFICATION, PERFECT, split_information
from .sample cimport Summary, sample_allocate, sample_take
from .sapling cimport Fork, describe_node, flatten
from .search cimport scramble
from .spans cimport (
    choose_sides_counted, choose_sides_listed, find_span, move_rows, move_span, span_start,
)
from .table cimport COUNTED, Column

cdef enum:
    ITEMS_PER_MEMBER = 16

cdef double SLACK = 1 - 1e-10  # a limit that is met exactly is met, whatever the rounding


@cython.final
cdef class Grower:
    """The state of one growing tree."""

    def __cinit__(self, Search search not None, Targets targets not None, Rules rules):
        cdef Py_ssize_t member, n_rows = search.table.n_rows
        cdef Arena* workspace = &self.workspace
        cdef Gardener* gardener
        self.table, self.team = search.table, search.team
        self.search, self.targets, self.rules = search, targets, rules
        self.rows = <uint32_t*>arena_take(workspace, n_rows * sizeof(uint32_t))
        self.gardeners = <Gardener**>arena_take_zeroed(
            &self.arena, (self.team.size + 1) * sizeof(Gardener*)
        )
        for member in range(self.team.size):
            # Padded, so that two members never write to one cache line.
            gardener = <Gardener*>arena_take_zeroed(&self.arena, sizeof(Gardener) + 128)
            if self.arena.exhausted:
                raise MemoryError
            self.gardeners[member] = gardener
            sample_allocate(&gardener.sample, &targets.goal, n_rows, workspace)
            gardener.move.destinations = <uint32_t*>arena_take(workspace, n_rows * sizeof(uint32_t))
            gardener.spill = <Entry*>arena_take(workspace, (n_rows + 1) * sizeof(Entry))
            gardener.right_spans = <Span*>arena_take(
                workspace, self.table.n_columns * sizeof(Span) + 128
            )
        if workspace.exhausted:
            raise MemoryError

    def __dealloc__(self):
        cdef Gardener** gardener = self.gardeners
        while gardener != NULL and gardener[0] != NULL:
            arena_free(&gardener[0].nodes)
            gardener += 1
        arena_free(&self.workspace)
        arena_free(&self.arena)

    cdef Bud plant(self, uint64_t seed) except *:
        """The root, over all rows of positive weight."""
        cdef const double* weights = self.targets.goal.weights
        cdef Py_ssize_t i, n_entries = 0, n_columns = self.table.n_columns
        cdef Entry* entries
        cdef Bud root
        self.positions = <int32_t*>self.gardeners[0].move.destinations if weights != NULL else NULL
        for i in range(self.table.n_rows):
            self.rows[self.n_rows] = i
            if weights != NULL:
                self.positions[i] = self.n_rows if weights[i] > 0 else -1
            self.n_rows += weights == NULL or weights[i] > 0
        for i in range(n_columns):
            if self.table.columns[i].layout != COUNTED:
                n_entries += self.table.columns[i].length
        entries = <Entry*>arena_take(&self.workspace, n_entries * sizeof(Entry))
        root.spans = <Span*>malloc(n_columns * sizeof(Span)) if entries != NULL else NULL
        if root.spans == NULL:
            raise MemoryError
        for i in range(n_columns):
            root.spans[i] = Span(i, self.table.columns[i].length > 1, NULL)
            if self.table.columns[i].layout != COUNTED:
                root.spans[i].entries = entries
                entries += self.table.columns[i].length
        with nogil:
            self.share_spans(root.spans, n_columns, True)
        root.n_spans = drop_constant(root.spans, n_columns)
        root.node, root.seed = &self.root, scramble(seed)
        root.start, root.n_rows, root.depth = 0, self.n_rows, 0
        root.lower, root.upper = -INFINITY, INFINITY
        return root

    cdef bint may_split(self, const Bud* bud) noexcept nogil:
        return bud.depth < self.rules.max_depth and bud.n_rows >= self.rules.min_samples_split

    cdef bint examine(self, Bud* bud, int member, bint shared) noexcept nogil:
        """Fill in the bud's node and look for a split. Return whether there is one to make."""
        cdef Gardener* gardener = self.gardeners[member]
        cdef Sample* sample = &gardener.sample
        cdef bint classes = self.targets.goal.labels != NULL, found = False
        cdef Limits limits
        cdef double share
        sample_take(sample, self.rows + bud.start, bud.n_rows)
        if bud.lower > -INFINITY or bud.upper < INFINITY:
            clip_estimate(&sample.summary, classes, bud.lower, bud.upper)
        describe_node(bud.node, &sample.summary, classes, bud.n_rows, &gardener.nodes)
        gardener.census.n_nodes += 1
        gardener.census.n_values += sample.summary.n_values
        gardener.census.depth = max(gardener.census.depth, bud.depth)

        if not sample.summary.pure and bud.n_spans and self.may_split(bud):
            share = max(sample.summary.weight / self.rules.total_weight, 1e-300)
            limits = Limits(
                self.rules.min_samples_leaf,
                self.rules.min_weight_fraction_leaf * SLACK * sample.weight / share,
                bud.lower, bud.upper,
            )
            bud.split = self.search.best_split(
                sample, limits, bud.spans, bud.n_spans, bud.seed, member, shared
            )
            if bud.split.score >= 0:
                bud.priority = share * decrease_in_impurity(&bud.split, sample)
                found = bud.priority >= self.rules.min_impurity_decrease * SLACK
        if found:
            keep_categories(&bud.split, &gardener.nodes)
        if gardener.nodes.exhausted:
            self.team.out_of_memory()
        elif found:
            return True
        free(bud.spans)
        return False

    cdef bint divide(self, Bud* bud, Bud* children, int member, bint shared) noexcept nogil:
        """Make the split that `examine` found. Return False if memory ran out."""
        cdef Gardener* gardener = self.gardeners[member]
        cdef const Column* column = &self.table.columns[bud.split.feature]
        cdef const signed char* trends = self.search.seekers[member].scanner.trends
        cdef uint32_t* rows = self.rows + bud.start
        cdef Fork* fork = <Fork*>arena_take(&gardener.nodes, sizeof(Fork))
        cdef Bud* child
        cdef int side, trend = 0 if trends == NULL else trends[bud.split.feature]
        if fork == NULL:
            self.team.out_of_memory()
            free(bud.spans)
            return False
        fork.feature, fork.cut = bud.split.feature, bud.split.cut
        fork.categories, fork.n_categories = bud.split.categories, bud.split.n_categories
        bud.node.fork = fork
        if fork.categories != NULL:
            gardener.census.n_categories += fork.n_categories

        if column.layout == COUNTED:
            choose_sides_counted(
                &bud.split, column, self.table.codes + column.byte, self.table.n_counted,
                rows, bud.n_rows, gardener.move.destinations,
            )
        else:
            choose_sides_listed(
                &bud.split, column, find_span(bud.spans, bud.n_spans, bud.split.feature),
                bud.n_rows, gardener.move.destinations,
            )
        move_rows(&gardener.move, rows, bud.n_rows, <uint32_t*>gardener.spill)

        for side in range(2):
            child = &children[side]
            child.node = &fork.children[side]
            child.start = bud.start + side * gardener.move.n_rows[0]
            child.n_rows = gardener.move.n_rows[side]
            child.depth = bud.depth + 1
            child.seed = scramble(bud.seed - 1 - side)
            child.lower, child.upper = bud.lower, bud.upper
            child.spans, child.n_spans = NULL, 0
        if trend:
            children[trend < 0].upper = children[trend > 0].lower = bud.split.middle
        return self.hand_down_spans(bud, children, member, shared)

    cdef bint hand_down_spans(
        self, Bud* bud, Bud* children, int member, bint shared
    ) noexcept nogil:
        cdef Gardener* gardener = self.gardeners[member]
        cdef Py_ssize_t n_left, n_right
        if not self.may_split(&children[0]) and not self.may_split(&children[1]):
            free(bud.spans)
            return True
        if shared:
            self.share_spans(bud.spans, bud.n_spans, False)
        else:
            move_spans(&gardener.move, bud.spans, gardener.right_spans, bud.n_spans, gardener.spill)
        n_left = drop_constant(bud.spans, bud.n_spans * self.may_split(&children[0]))
        n_right = drop_constant(gardener.right_spans, bud.n_spans * self.may_split(&children[1]))

        # The parent's array passes to a child; a second is needed only if both will use one.
        children[n_left == 0].spans = bud.spans
        if n_left and n_right:
            children[1].spans = <Span*>malloc(n_right * sizeof(Span))
            if children[1].spans == NULL:
                self.team.out_of_memory()
                free(bud.spans)
                return False
        if n_right:
            memcpy(children[1].spans, gardener.right_spans, n_right * sizeof(Span))
        children[0].n_spans, children[1].n_spans = n_left, n_right
        return True

    cdef void share_spans(self, Span* spans, Py_ssize_t n, bint starting) noexcept nogil:
        self.shared_spans, self.n_shared_spans = spans, n
        self.spans_per_item = 1 + n // (ITEMS_PER_MEMBER * self.team.size)
        self.team.run(
            start_job if starting else move_job, <void*>self, (n - 1) // self.spans_per_item + 1
        )

    cdef dict harvest(self):
        """The finished tree, as the arrays of a `Tree`."""
        cdef Census total = Census(0, 0, 0, 0), part
        cdef int member
        arena_free(&self.workspace)
        for member in range(self.team.size):
            part = self.gardeners[member].census
            total.n_nodes += part.n_nodes
            total.n_values += part.n_values
            total.n_categories += part.n_categories
            total.depth = max(total.depth, part.depth)
        return flatten(&self.root, total, self.targets.goal.labels != NULL, self.table, self.team)


cdef void start_job(void* grower, Py_ssize_t item, int _member) noexcept nogil:
    cdef Py_ssize_t i, size = (<Grower>grower).spans_per_item
    for i in range(item * size, min((item + 1) * size, (<Grower>grower).n_shared_spans)):
        if (<Grower>grower).table.columns[i].layout != COUNTED:
            span_start(
                (<Grower>grower).shared_spans + i, (<Grower>grower).table.columns + i,
                (<Grower>grower).positions, (<Grower>grower).n_rows,
            )


cdef void move_job(void* grower, Py_ssize_t item, int member) noexcept nogil:
    cdef Gardener* leader = (<Grower>grower).gardeners[0]
    cdef Py_ssize_t size = (<Grower>grower).spans_per_item, first = item * size
    move_spans(
        &leader.move, (<Grower>grower).shared_spans + first, leader.right_spans + first,
        min(size, (<Grower>grower).n_shared_spans - first),
        (<Grower>grower).gardeners[member].spill,
    )


cdef inline void move_spans(
    const Move* move, Span* left, Span* right, Py_ssize_t n, Entry* spill
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        if left[i].entries == NULL:
            right[i] = left[i]
        else:
            move_span(move, left + i, right + i, spill)


cdef inline Py_ssize_t drop_constant(Span* spans, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, n_kept = 0
    for i in range(n):
        spans[n_kept] = spans[i]
        n_kept += spans[n_kept].length != 0
    return n_kept


cdef inline void keep_categories(Split* split, Arena* arena) noexcept nogil:
    """Copy the chosen codes out of the scratch that the next search will reuse."""
    cdef uint32_t* chosen = split.categories
    if chosen != NULL:
        split.categories = <uint32_t*>arena_take(arena, split.n_categories * sizeof(uint32_t))
        if split.categories != NULL:
            memcpy(split.categories, chosen, split.n_categories * sizeof(uint32_t))


cdef inline double decrease_in_impurity(const Split* split, const Sample* sample) noexcept nogil:
    cdef double share = split.score / PERFECT, rest = sample.weight - split.swept_weight
    if sample.criterion == GAIN_RATIO:
        return share * split_information(split.swept_weight, rest) / M_LN2 / sample.weight
    if sample.criterion == MISCLASSIFICATION:
        share = floor(split.score) / PERFECT
    return share * sample.summary.impurity


cdef void clip_estimate(Summary* summary, bint classes, double lower, double upper) noexcept nogil:
    """Keep the one output, or the second class's share, within monotonic bounds."""
    cdef Py_ssize_t last = summary.n_values - 1
    cdef double estimate = summary.values[last] * (summary.classes[last] if classes else 1)
    cdef double clipped = min(max(estimate, lower), upper)
    if not classes:
        summary.values[0] = clipped
    elif clipped != estimate:
        summary.n_values = 2
        summary.classes[0], summary.values[0] = 0, 1 - clipped
        summary.classes[1], summary.values[1] = 1, clipped
