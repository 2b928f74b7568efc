"""Grow a tree whose tests have any number of branches."""

from libc.math cimport fabs
from libc.stdint cimport UINT64_MAX, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport malloc
from libc.string cimport memcpy, memset

from .buds cimport Strays, bud_free, buds_append
from .contest cimport Limits
from .grower cimport Gardener, spans_of_item
from .merits cimport TOLERANCE, judge_of_presence
from .nodes cimport EVERY_CHILD
from .parts cimport (
    Part, choose_parts_counted, choose_parts_listed, divide_rows, divide_span, take_in_strays,
)
from .platform cimport atomic_add
from .sample cimport Sample, sample_take
from .sapling cimport (
    CATEGORIES, EQUAL_WIDTHS, MIDPOINTS, Fork, Node, add_fork, children_of, codes_of,
)
from .seeds cimport scramble
from .sorting cimport Entry, code_of, make_entry, position_of
from .spans cimport drop_constant
from .sweeps cimport Group
from .table cimport COUNTED, NO_CODE, Column


cdef class MultiwayGrower(Grower):
    """The part of ID3 and C4.5 that does not choose."""

    cdef int furnish(self, Judge judge, const void* policy, Py_ssize_t most_branches) except -1:
        """`most_branches` is of a test on numbers."""
        cdef Py_ssize_t n_lanes = self.targets.goal.width + 1, n_rows = self.table.n_rows
        cdef Py_ssize_t most_groups = self.search.seekers[0].scanner.most_groups
        cdef Py_ssize_t n_groups = max(most_groups, most_branches) + 2
        cdef Desk* desk
        cdef uint8_t* tells_presence = <uint8_t*>self.take(self.table.n_columns)
        cdef Py_ssize_t i, member, n_telling = 0
        self.spectrum = Spectrum(self.table, self.targets)
        for i in range(self.table.n_columns):
            tells_presence[i] = (
                self.table.columns[i].missing_code != NO_CODE and self.spectrum.has_one_value(i)
            )
            n_telling += tells_presence[i]
        self.desks = <Desk**>self.take(self.team.size * sizeof(Desk*))
        for member in range(self.team.size):
            desk = self.desks[member] = <Desk*>self.take(sizeof(Desk))
            desk.bench = Bench(
                &desk.question, judge, tells_presence, policy,
                self.least_weight, self.route != EVERY_CHILD,
                <double*>memset(self.take(n_lanes * sizeof(double)), 0, n_lanes * sizeof(double)),
                <double*>self.take(n_lanes * sizeof(double)),
                <double*>self.take(n_lanes * sizeof(double)),
                <Group*>self.take((n_rows + 2) * sizeof(Group)),
                <int64_t*>self.gardeners[member].spill,
                <Entry*>self.take(2 * n_groups * sizeof(Entry)),
            )
            desk.question = Question(
                <Merit*>self.take(self.table.n_columns * sizeof(Merit)), 2, NULL
            )
            desk.plan.entries = <Entry*>self.take(n_groups * sizeof(Entry))
            desk.plan.cuts = <uint32_t*>self.take(2 * most_branches * sizeof(uint32_t))
            desk.division.parts = <Part*>self.take(n_groups * sizeof(Part))
            desk.division.moves = <Entry*>self.take(n_rows * sizeof(Entry))
            desk.cursors = <int32_t*>self.take(n_groups * sizeof(int32_t))
            self.search.appoint(judge_of_presence() if n_telling else judge, &desk.bench, member)
        return 0

    cdef Py_ssize_t choose(self, Bud* bud, int member, bint shared) noexcept nogil:
        return -1

    cdef const Merit* judge_all(self, Bud* bud, int member, bint shared) noexcept nogil:
        """The merit of each of the bud's spans."""
        cdef Question* question = &self.desks[member].question
        cdef Py_ssize_t i
        for i in range(bud.n_spans):
            question.merits[i].gain = -1
        for i in range(self.team.size if shared else 0):
            self.desks[i].bench.question = question
        self.desks[member].bench.question = question
        self.search.best_split(
            &self.gardeners[member].sample, Limits(1, 0, 0, 0), bud.spans, bud.n_spans, 0,
            member, shared,
        )
        return question.merits

    cdef Py_ssize_t break_tie(
        self, const Bud* bud, const Merit* merits, Py_ssize_t winner, bint by_ratio
    ) noexcept nogil:
        """The winner, or with a `tie_seed` any span of equal merit, drawn evenly."""
        cdef uint64_t key, least = UINT64_MAX, seed = scramble(self.search.tie_seed + bud.n_rows)
        cdef Py_ssize_t i
        cdef Merit best
        if winner < 0 or not self.search.tie_seed:
            return winner
        best = merits[winner]
        for i in range(bud.n_spans):
            if not are_equal(merits[i].gain, best.gain):
                continue
            if by_ratio and not are_equal(merits[i].split_information, best.split_information):
                continue
            key = scramble(seed + bud.spans[i].feature)
            if key < least:
                winner, least = i, key
        return winner

    cdef void plan(self, Span* winner, const Merit* merit, int member) noexcept nogil:
        cdef Desk* desk = self.desks[member]
        desk.question.plan = &desk.plan
        self.search.scan_one(winner, member)
        desk.question.plan = NULL

    cdef void plan_presence(self, Plan* plan, Py_ssize_t feature) noexcept nogil:
        cdef uint32_t code = self.spectrum.next_held(feature, 0, 1)
        plan.test = CATEGORIES if self.table.columns[feature].view.categorical else MIDPOINTS
        plan.n_branches, plan.missing_child, plan.n_entries = 2, 1, 1
        plan.entries[0], plan.cuts[0], plan.cuts[1] = make_entry(code, 0), code, NO_CODE

    cdef bint may_split(self, Py_ssize_t depth, double weight) noexcept nogil:
        return depth < self.max_depth and weight >= 2 * self.least_weight - TOLERANCE

    cdef void grow(self, Bud* bud, Buds* children, int member, bint shared) noexcept nogil:
        cdef Sample* sample = &self.gardeners[member].sample
        cdef Py_ssize_t winner = -1
        if self.team.stopped_already():  # its parent may never have filled in its spans
            bud_free(bud)
            return
        if bud.strays.n_rows and not take_in_strays(bud, &self.targets.goal):
            self.team.out_of_memory()
        else:
            sample_take(sample, bud.rows, bud.weights, bud.n_rows)
            self.record(bud, member)
            if bud.n_spans and not sample.summary.pure:
                if self.may_split(bud.depth, sample.summary.weight):
                    winner = self.choose(bud, member, shared)
        if winner >= 0 and not self.team.stopped_already():
            if not self.divide(bud, winner, children, member, shared):
                self.team.out_of_memory()
        bud_free(bud)

    cdef bint divide(
        self, Bud* bud, Py_ssize_t winner, Buds* children, int member, bint shared
    ) noexcept nogil:
        """Split on the winning span. Return False if memory ran out."""
        cdef Gardener* gardener = self.gardeners[member]
        cdef Desk* desk = self.desks[member]
        cdef Span* span = &bud.spans[winner]
        cdef const Column* column = &self.table.columns[span.feature]
        cdef Py_ssize_t i, first_child = children.size
        cdef bint any_grows = False
        if desk.bench.tells_presence[span.feature]:
            self.plan_presence(&desk.plan, span.feature)
        else:
            desk.plan.missing_child = self.route
            self.plan(span, desk.question.merits + winner, member)
        if not record_plan(bud.node, &desk.plan, span.feature, desk.cursors, gardener):
            return False
        if column.layout == COUNTED:
            choose_parts_counted(
                &desk.plan, column, self.table.codes + column.byte, self.table.n_counted, bud,
                gardener.destinations,
            )
        else:
            choose_parts_listed(&desk.plan, column, span, bud, gardener.destinations)
        desk.division.n_parts = desk.plan.n_branches + 1
        divide_rows(&desk.division, bud, &gardener.sample, gardener.destinations, gardener.spill)

        if desk.plan.test == EQUAL_WIDTHS or (
            desk.plan.test == CATEGORIES and desk.plan.n_branches == desk.plan.n_entries
        ):
            span.length = 0  # it has nothing more to say
        desk.division.n_spans = bud.n_spans = drop_constant(bud.spans, bud.n_spans)
        if not self.add_children(bud, children, member):
            return False
        for i in range(first_child, children.size):
            any_grows |= children.items[i].spans != NULL
        if any_grows and shared:
            self.share_spans(divide_job, bud.spans, bud.n_spans)
        elif any_grows:
            for i in range(bud.n_spans):
                divide_span(&desk.division, bud.spans, i, gardener.spill, desk.cursors)
        if self.team.stopped_already():  # then some spans were not handed down
            return True
        for i in range(first_child, 0 if desk.division.with_strays else children.size):
            children.items[i].n_spans = drop_constant(
                children.items[i].spans, children.items[i].n_spans
            )
        return True

    cdef bint add_children(self, Bud* bud, Buds* children, int member) noexcept nogil:
        """Append a bud for each part that has rows, with room for its spans if it may split."""
        cdef Gardener* gardener = self.gardeners[member]
        cdef Division* division = &self.desks[member].division
        cdef Part strays = division.parts[division.n_parts - 1]
        cdef double share, known = gardener.sample.weight - strays.weight
        cdef Py_ssize_t i
        cdef Part* part
        cdef Bud child
        division.with_strays = strays.n_rows and self.route == EVERY_CHILD
        for i in range(division.n_parts - 1):
            part, child = &division.parts[i], bud[0]
            child.node = children_of(bud.node.fork) + i
            if part.n_rows == 0:
                child.node[0] = Node(0, 0, NULL, bud.node.values, bud.node.n_values, 0)
                gardener.census.n_nodes += 1
                gardener.census.n_values += bud.node.n_values
                continue
            child.rows += part.start
            child.weights = NULL if bud.weights == NULL else bud.weights + part.start
            child.n_rows, child.depth = part.n_rows, bud.depth + 1
            share = part.weight / known * division.with_strays
            child.strays = Strays(
                strays.start - part.start, strays.n_rows * division.with_strays, share
            )
            if bud.n_spans and part.n_rows + child.strays.n_rows > 1 and self.may_split(
                child.depth, (part.weight + share * strays.weight) / gardener.sample.unit
            ):
                part.spans = <Span*>malloc((1 + division.with_strays) * bud.n_spans * sizeof(Span))
                if part.spans == NULL:
                    return False
            child.spans, child.n_spans = part.spans, bud.n_spans * (part.spans != NULL)
            if bud.lot != NULL:
                atomic_add(&bud.lot.n_claims, 1)
            if not buds_append(children, &child):
                return False
        return True


cdef void divide_job(void* grower, Py_ssize_t item, int member) noexcept nogil:
    cdef Desk** desks = (<MultiwayGrower>grower).desks
    cdef Py_ssize_t i, first, stop
    first, stop = spans_of_item(<Grower>grower, item)
    for i in range(first, stop):
        divide_span(
            &desks[0].division, (<Grower>grower).shared_spans, i,
            (<Grower>grower).gardeners[member].spill, desks[member].cursors,
        )


cdef bint record_plan(
    Node* node, const Plan* plan, int32_t feature, int32_t* cursors, Gardener* gardener
) noexcept nogil:
    cdef Fork fork = Fork(feature, plan.n_branches, plan.missing_child, plan.test)
    cdef Py_ssize_t i, start = 0
    cdef Py_ssize_t n_codes = 2 if plan.test == EQUAL_WIDTHS else 2 * plan.n_branches - 2
    cdef uint32_t* codes
    if plan.test == CATEGORIES:
        n_codes = plan.n_branches + plan.n_entries
    if add_fork(node, fork, n_codes, &gardener.nodes) == NULL:
        return False
    codes = codes_of(node.fork)
    if plan.test != CATEGORIES:
        memcpy(codes, plan.cuts, n_codes * sizeof(uint32_t))
        return True
    gardener.census.n_categories += plan.n_entries
    memset(cursors, 0, plan.n_branches * sizeof(int32_t))
    for i in range(plan.n_entries):
        cursors[position_of(plan.entries[i])] += 1
    for i in range(plan.n_branches):
        codes[start], cursors[i] = cursors[i], start + 1
        start += 1 + codes[start]
    for i in range(plan.n_entries):
        codes[cursors[position_of(plan.entries[i])]] = code_of(plan.entries[i])
        cursors[position_of(plan.entries[i])] += 1
    return True


cdef inline bint are_equal(double one, double other) noexcept nogil:
    """But for rounding."""
    return fabs(one - other) <= 1e-12 * fabs(other)
