"""Grow a binary tree: examine a bud, then divide it."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int8_t, uint32_t, uint64_t
from libc.stdlib cimport malloc
from libc.string cimport memcpy

from .arena cimport Arena, arena_take
from .binary cimport Rules, decrease_in_impurity, is_enough, limits_for, record_split
from .buds cimport Bud, Buds, bud_free, buds_append, buds_free, heap_pop, heap_push
from .categories cimport (
    CategoryScratch, categories_allocate, scan_categories, scan_categories_at_random,
)
from .contest cimport Limits, Split
from .grower cimport Gardener, Grower, spans_of_item
from .growth cimport grow_fully
from .sample cimport Sample, Summary, sample_take
from .sapling cimport children_of, codes_of
from .scanner cimport AT_RANDOM, FOR_THE_BEST, Judge
from .search cimport Search
from .seeds cimport scramble
from .sorting cimport Entry
from .spans cimport Move, Span, choose_sides_listed, drop_constant, move_rows, move_span, part_rows
from .table cimport LISTED, Column
from .targets cimport Targets
from .thresholds cimport scan_entries, scan_groups
from .tickets cimport scan_entries_at_random


cdef struct Bench:  # one member's
    CategoryScratch categories
    Move move
    Span* right_spans


def grow_cart(Search search, Targets targets, dict rules, max_leaves, uint64_t seed):
    """Grow a binary tree, best split first if `max_leaves` is not None.

    Returns its arrays, and the rows that took part, leaf by leaf from the left.
    """
    cdef CartGrower grower = CartGrower(search, targets, rules)
    cdef Py_ssize_t n_splits
    cdef Bud root
    if max_leaves is None:
        arrays = grow_fully(grower, seed)
    else:
        n_splits, root = max_leaves - 1, grower.plant(seed)
        with nogil:
            grower.grow_best_first(root, n_splits)
        arrays = grower.harvest()
    return arrays, grower.rows.base[:grower.n_rows]


@cython.final
@cython.internal
cdef class CartGrower(Grower):
    cdef Rules rules
    cdef Bench** benches

    def __cinit__(self, Search search, Targets targets, Rules rules):
        cdef Bench* bench
        cdef Judge judge = Judge(scan_entries, scan_groups, scan_categories)
        cdef int member
        if self.table.is_raw:
            judge = Judge(scan_entries_at_random, NULL, scan_categories_at_random)
        self.rules = rules
        self.benches = <Bench**>self.take(self.team.size * sizeof(Bench*))
        for member in range(self.team.size):
            bench = self.benches[member] = <Bench*>self.take(sizeof(Bench))
            categories_allocate(
                &bench.categories, search.seekers[0].scanner.most_groups, targets.goal.width,
                &self.workspace,
            )
            bench.move.destinations = self.gardeners[member].destinations
            bench.right_spans = <Span*>self.take(self.table.n_columns * sizeof(Span))
            search.appoint(judge, &bench.categories, member)
            search.seekers[member].scanner.aim = AT_RANDOM if self.table.is_raw else FOR_THE_BEST

    cdef void grow(self, Bud* bud, Buds* children, int member, bint shared) noexcept nogil:
        cdef Bud[2] pair
        cdef bint larger
        if self.examine(bud, member, shared) and self.divide(bud, pair, member, shared):
            larger = pair[1].n_rows > pair[0].n_rows  # waits, so that few buds ever do
            if not buds_append(children, &pair[larger]) & buds_append(children, &pair[not larger]):
                self.team.out_of_memory()

    cdef void grow_best_first(self, Bud root, Py_ssize_t n_splits) noexcept nogil:
        cdef Buds waiting = Buds(NULL, 0, 0)
        cdef Bud bud
        cdef Bud[2] pair
        self.enqueue(&root, &waiting, n_splits)
        while n_splits and waiting.size and not self.team.stopped(0):
            bud = heap_pop(&waiting)
            n_splits -= 1
            if self.divide(&bud, pair, 0, self.worth_sharing(&bud)):
                self.enqueue(&pair[0], &waiting, n_splits)
                self.enqueue(&pair[1], &waiting, n_splits)
        buds_free(&waiting)

    cdef void enqueue(self, Bud* bud, Buds* waiting, Py_ssize_t n_splits_left) noexcept nogil:
        if n_splits_left == 0 or self.team.stopped(0):
            bud.n_spans = 0
        if self.examine(bud, 0, self.worth_sharing(bud)) and not heap_push(waiting, bud):
            self.team.out_of_memory()

    cdef bint may_split(self, const Bud* bud) noexcept nogil:
        return bud.depth < self.rules.max_depth and bud.n_rows >= self.rules.min_samples_split

    cdef bint examine(self, Bud* bud, int member, bint shared) noexcept nogil:
        """Fill in the bud's node and look for a split. Free the bud if there is none to make."""
        cdef Gardener* gardener = self.gardeners[member]
        cdef Sample* sample = &gardener.sample
        cdef bint found = False
        cdef Limits limits
        cdef double share
        sample.only_summary = not (bud.n_spans and self.may_split(bud))
        sample_take(sample, bud.rows, NULL, bud.n_rows)
        if bud.lower > -INFINITY or bud.upper < INFINITY:
            clip_estimate(&sample.summary, sample.goal.labels != NULL, bud.lower, bud.upper)
        self.record(bud, member)

        if not (sample.summary.pure or sample.only_summary):
            share = max(sample.summary.weight / self.root.weight, 1e-300)
            limits = limits_for(&self.rules, sample, share, bud.lower, bud.upper)
            bud.split = self.search.best_split(
                sample, limits, bud.spans, bud.n_spans, bud.seed, member, shared
            )
            if bud.split.score >= 0:
                bud.priority = share * decrease_in_impurity(&bud.split, sample)
                found = is_enough(&self.rules, bud.priority)
        if found:
            keep_categories(&bud.split, &gardener.nodes)
        if gardener.nodes.exhausted:
            self.team.out_of_memory()
        elif found:
            return True
        bud_free(bud)
        return False

    cdef bint divide(self, Bud* bud, Bud* children, int member, bint shared) noexcept nogil:
        """Make the split that `examine` found, and free the bud. False if it stays a leaf."""
        cdef Gardener* gardener = self.gardeners[member]
        cdef Move* move = &self.benches[member].move
        cdef const Column* column = &self.table.columns[bud.split.feature]
        cdef const int8_t* trends = self.search.seekers[member].scanner.trends
        cdef Bud* child
        cdef int side, trend = 0 if trends == NULL else trends[bud.split.feature]
        if not record_split(
            bud.node, &bud.split, self.table.is_raw, &gardener.census, &gardener.nodes
        ):
            self.team.out_of_memory()
            bud_free(bud)
            return False

        if column.layout == LISTED:
            choose_sides_listed(
                &bud.split, column, self.search.span_of(bud, member), bud.n_rows, move.destinations
            )
            move_rows(move, bud.rows, bud.n_rows, <uint32_t*>gardener.spill)
        else:
            part_rows(
                move, &bud.split, column, bud.rows, bud.n_rows, <uint32_t*>gardener.spill,
                codes_of(bud.node.fork), bud.spans != NULL,
            )
        if move.n_rows[0] == 0 or move.n_rows[1] == 0:  # another thread has changed the values
            bud.node.fork = NULL
            bud_free(bud)
            return False

        for side in range(2):
            child = &children[side]
            child[0] = bud[0]
            child.node = children_of(bud.node.fork) + side
            child.rows += side * move.n_rows[0]
            child.n_rows = move.n_rows[side]
            child.depth += 1
            child.seed = scramble(bud.seed - 1 - side)
            if bud.spans != NULL:
                child.spans, child.n_spans = NULL, 0
        if trend:
            children[trend < 0].upper = children[trend > 0].lower = bud.split.middle
        return bud.spans == NULL or self.hand_down_spans(bud, children, member, shared)

    cdef bint hand_down_spans(
        self, Bud* bud, Bud* children, int member, bint shared
    ) noexcept nogil:
        cdef Bench* bench = self.benches[member]
        cdef Py_ssize_t n_left, n_right
        if not self.may_split(&children[0]) and not self.may_split(&children[1]):
            bud_free(bud)
            return True
        if shared:
            self.share_spans(move_job, bud.spans, bud.n_spans)
        else:
            move_spans(bench, bud.spans, 0, bud.n_spans, self.gardeners[member].spill)
        n_left = drop_constant(bud.spans, bud.n_spans * self.may_split(&children[0]))
        n_right = drop_constant(bench.right_spans, bud.n_spans * self.may_split(&children[1]))

        # The parent's array passes to a child; a second is needed only if both will use one.
        children[n_left == 0].spans = bud.spans
        if n_left and n_right:
            children[1].spans = <Span*>malloc(n_right * sizeof(Span))
            if children[1].spans == NULL:
                self.team.out_of_memory()
                bud_free(bud)
                return False
        if n_right:
            memcpy(children[1].spans, bench.right_spans, n_right * sizeof(Span))
        children[0].n_spans, children[1].n_spans = n_left, n_right
        return True


cdef void move_job(void* grower, Py_ssize_t item, int member) noexcept nogil:
    cdef Py_ssize_t first, stop
    first, stop = spans_of_item(<Grower>grower, item)
    move_spans(
        (<CartGrower>grower).benches[0], (<Grower>grower).shared_spans, first, stop,
        (<Grower>grower).gardeners[member].spill,
    )


cdef inline void move_spans(
    const Bench* bench, Span* spans, Py_ssize_t first, Py_ssize_t stop, Entry* spill
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(first, stop):
        if spans[i].entries == NULL:
            bench.right_spans[i] = spans[i]
        else:
            move_span(&bench.move, spans + i, bench.right_spans + i, spill)


cdef inline void keep_categories(Split* split, Arena* arena) noexcept nogil:
    """Copy the chosen codes out of the scratch that the next search will reuse."""
    cdef uint32_t* chosen = split.categories
    if chosen != NULL:
        split.categories = <uint32_t*>arena_take(arena, split.n_categories * sizeof(uint32_t))
        if split.categories != NULL:
            memcpy(split.categories, chosen, split.n_categories * sizeof(uint32_t))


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
