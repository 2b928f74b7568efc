"""Grow a tree whose tests have any number of branches."""

from libc.math cimport fabs
from libc.stdint cimport UINT64_MAX, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport malloc
from libc.string cimport memcpy, memset

from ..base.platform cimport atomic_add
from ..base.radix_sort cimport SortedEntry, code_of, make_entry, position_of
from ..base.random cimport splitmix64
from ..data.encoded_table cimport BYTE_CODES, NO_CODE, EncodedColumn
from ..grow.frontier cimport MissingRows, frontier_append, open_node_free
from ..grow.grower cimport GrowerWorkspace, slice_range
from ..grow.node_builder cimport (
    CATEGORIES, EQUAL_WIDTHS, MIDPOINTS, LinkedNode, SplitRecord, add_split, children_of, codes_of,
)
from ..split.accumulator cimport Bin
from ..split.best_split cimport SplitLimits
from ..split.node_columns cimport drop_constant
from ..split.node_stats cimport NodeStats, node_stats_compute
from ..tree.tree_view cimport EVERY_CHILD
from .information_gain cimport TOLERANCE, judge_of_presence
from .partition cimport (
    Part, choose_parts_counted, choose_parts_listed, divide_rows, divide_span, take_in_strays,
)


cdef class MultiwayGrower(Grower):
    """The part of ID3 and C4.5 that does not choose."""

    cdef int furnish(self, ScanCallbacks judge, const void* policy, Py_ssize_t most_branches) except -1:
        """`most_branches` is of a test on numbers."""
        cdef Py_ssize_t n_lanes = self.targets.data.width + 1, n_rows = self.table.n_rows
        cdef Py_ssize_t most_groups = self.splitter.max_bins
        cdef Py_ssize_t n_groups = max(most_groups, most_branches) + 2
        cdef Desk* desk
        cdef uint8_t* tells_presence = <uint8_t*>self.allocate(self.table.n_columns)
        cdef Py_ssize_t i, thread_id, n_telling = 0
        self.spectrum = SortedValues(self.table, self.targets)
        for i in range(self.table.n_columns):
            tells_presence[i] = (
                self.table.columns[i].missing_code != NO_CODE and self.spectrum.has_one_value(i)
            )
            n_telling += tells_presence[i]
        self.desks = <Desk**>self.allocate(self.pool.n_threads * sizeof(Desk*))
        for thread_id in range(self.pool.n_threads):
            desk = self.desks[thread_id] = <Desk*>self.allocate(sizeof(Desk))
            desk.bench = Bench(
                &desk.question, judge, tells_presence, policy,
                self.least_weight, self.route != EVERY_CHILD,
                <double*>memset(self.allocate(n_lanes * sizeof(double)), 0, n_lanes * sizeof(double)),
                <double*>self.allocate(n_lanes * sizeof(double)),
                <double*>self.allocate(n_lanes * sizeof(double)),
                <Bin*>self.allocate((n_rows + 2) * sizeof(Bin)),
                <int64_t*>self.workspaces[thread_id].scratch,
                <SortedEntry*>self.allocate(2 * n_groups * sizeof(SortedEntry)),
            )
            desk.question = Question(
                <Merit*>self.allocate(self.table.n_columns * sizeof(Merit)), 2, NULL
            )
            desk.plan.entries = <SortedEntry*>self.allocate(n_groups * sizeof(SortedEntry))
            desk.plan.cuts = <uint32_t*>self.allocate(2 * most_branches * sizeof(uint32_t))
            desk.division.parts = <Part*>self.allocate(n_groups * sizeof(Part))
            desk.division.moves = <SortedEntry*>self.allocate(n_rows * sizeof(SortedEntry))
            desk.cursors = <int32_t*>self.allocate(n_groups * sizeof(int32_t))
            self.splitter.set_callbacks(judge_of_presence() if n_telling else judge, &desk.bench, thread_id)
        return 0

    cdef Py_ssize_t choose(self, OpenNode* node, int thread_id, bint parallel) noexcept nogil:
        return -1

    cdef const Merit* judge_all(self, OpenNode* node, int thread_id, bint parallel) noexcept nogil:
        """The merit of each of the bud's spans."""
        cdef Question* question = &self.desks[thread_id].question
        cdef Py_ssize_t i
        for i in range(node.n_slices):
            question.merits[i].gain = -1
        for i in range(self.pool.n_threads if parallel else 0):
            self.desks[i].bench.question = question
        self.desks[thread_id].bench.question = question
        self.splitter.find_best_split(
            &self.workspaces[thread_id].stats, SplitLimits(1, 0, 0, 0), node.slices, node.n_slices, 0,
            thread_id, parallel,
        )
        return question.merits

    cdef Py_ssize_t break_tie(
        self, const OpenNode* node, const Merit* merits, Py_ssize_t winner, bint by_ratio
    ) noexcept nogil:
        """The winner, or with a `tie_seed` any span of equal merit, drawn evenly."""
        cdef uint64_t key, least = UINT64_MAX, seed = splitmix64(self.splitter.tie_seed + node.n_rows)
        cdef Py_ssize_t i
        cdef Merit best
        if winner < 0 or not self.splitter.tie_seed:
            return winner
        best = merits[winner]
        for i in range(node.n_slices):
            if not are_equal(merits[i].gain, best.gain):
                continue
            if by_ratio and not are_equal(merits[i].split_information, best.split_information):
                continue
            key = splitmix64(seed + node.slices[i].feature)
            if key < least:
                winner, least = i, key
        return winner

    cdef void plan(self, ColumnSlice* winner, const Merit* merit, int thread_id) noexcept nogil:
        cdef Desk* desk = self.desks[thread_id]
        desk.question.plan = &desk.plan
        self.splitter.rescan_feature(winner, thread_id)
        desk.question.plan = NULL

    cdef void plan_presence(self, Plan* plan, Py_ssize_t feature) noexcept nogil:
        cdef uint32_t code = self.spectrum.find_present(feature, 0, 1)
        plan.test = CATEGORIES if self.table.columns[feature].view.categorical else MIDPOINTS
        plan.n_branches, plan.missing_child, plan.n_entries = 2, 1, 1
        plan.entries[0], plan.cuts[0], plan.cuts[1] = make_entry(code, 0), code, NO_CODE

    cdef bint may_split(self, Py_ssize_t depth, double weight) noexcept nogil:
        return depth < self.max_depth and weight >= 2 * self.least_weight - TOLERANCE

    cdef void grow_node(self, OpenNode* node, Frontier* children, int thread_id, bint parallel) noexcept nogil:
        cdef NodeStats* stats = &self.workspaces[thread_id].stats
        cdef Py_ssize_t winner = -1
        if self.pool.is_stopped():  # its parent may never have filled in its spans
            open_node_free(node)
            return
        if node.missing_rows.n_rows and not take_in_strays(node, &self.targets.data):
            self.pool.out_of_memory()
        else:
            node_stats_compute(stats, node.rows, node.weights, node.n_rows)
            self.record_node(node, thread_id)
            if node.n_slices and not stats.summary.pure:
                if self.may_split(node.depth, stats.summary.weight):
                    winner = self.choose(node, thread_id, parallel)
        if winner >= 0 and not self.pool.is_stopped():
            if not self.divide(node, winner, children, thread_id, parallel):
                self.pool.out_of_memory()
        open_node_free(node)

    cdef bint divide(
        self, OpenNode* node, Py_ssize_t winner, Frontier* children, int thread_id, bint parallel
    ) noexcept nogil:
        """Split on the winning span. Return False if memory ran out."""
        cdef GrowerWorkspace* workspace = self.workspaces[thread_id]
        cdef Desk* desk = self.desks[thread_id]
        cdef ColumnSlice* slice = &node.slices[winner]
        cdef const EncodedColumn* column = &self.table.columns[slice.feature]
        cdef Py_ssize_t i, first_child = children.size
        cdef bint any_grows = False
        if desk.bench.tells_presence[slice.feature]:
            self.plan_presence(&desk.plan, slice.feature)
        else:
            desk.plan.missing_child = self.route
            self.plan(slice, desk.question.merits + winner, thread_id)
        if not record_plan(node.record, &desk.plan, slice.feature, desk.cursors, workspace):
            return False
        if column.layout == BYTE_CODES:
            choose_parts_counted(
                &desk.plan, column, self.table.codes + column.byte_offset, self.table.n_byte_columns, node,
                workspace.destinations,
            )
        else:
            choose_parts_listed(&desk.plan, column, slice, node, workspace.destinations)
        desk.division.n_parts = desk.plan.n_branches + 1
        divide_rows(&desk.division, node, &workspace.stats, workspace.destinations, workspace.scratch)

        if desk.plan.test == EQUAL_WIDTHS or (
            desk.plan.test == CATEGORIES and desk.plan.n_branches == desk.plan.n_entries
        ):
            slice.length = 0  # it has nothing more to say
        desk.division.n_slices = node.n_slices = drop_constant(node.slices, node.n_slices)
        if not self.add_children(node, children, thread_id):
            return False
        for i in range(first_child, children.size):
            any_grows |= children.items[i].slices != NULL
        if any_grows and parallel:
            self.run_on_slices(divide_job, node.slices, node.n_slices)
        elif any_grows:
            for i in range(node.n_slices):
                divide_span(&desk.division, node.slices, i, workspace.scratch, desk.cursors)
        if self.pool.is_stopped():  # then some spans were not handed down
            return True
        for i in range(first_child, 0 if desk.division.with_strays else children.size):
            children.items[i].n_slices = drop_constant(
                children.items[i].slices, children.items[i].n_slices
            )
        return True

    cdef bint add_children(self, OpenNode* node, Frontier* children, int thread_id) noexcept nogil:
        """Append a bud for each part that has rows, with room for its spans if it may split."""
        cdef GrowerWorkspace* workspace = self.workspaces[thread_id]
        cdef Division* division = &self.desks[thread_id].division
        cdef Part strays = division.parts[division.n_parts - 1]
        cdef double share, known = workspace.stats.weight - strays.weight
        cdef Py_ssize_t i
        cdef Part* part
        cdef OpenNode child
        division.with_strays = strays.n_rows and self.route == EVERY_CHILD
        for i in range(division.n_parts - 1):
            part, child = &division.parts[i], node[0]
            child.record = children_of(node.record.split) + i
            if part.n_rows == 0:
                child.record[0] = LinkedNode(0, 0, NULL, node.record.values, node.record.n_values, 0)
                workspace.tree_size.n_nodes += 1
                workspace.tree_size.n_values += node.record.n_values
                continue
            child.rows += part.start
            child.weights = NULL if node.weights == NULL else node.weights + part.start
            child.n_rows, child.depth = part.n_rows, node.depth + 1
            share = part.weight / known * division.with_strays
            child.missing_rows = MissingRows(
                strays.start - part.start, strays.n_rows * division.with_strays, share
            )
            if node.n_slices and part.n_rows + child.missing_rows.n_rows > 1 and self.may_split(
                child.depth, (part.weight + share * strays.weight) / workspace.stats.weight_scale
            ):
                part.slices = <ColumnSlice*>malloc((1 + division.with_strays) * node.n_slices * sizeof(ColumnSlice))
                if part.slices == NULL:
                    return False
            child.slices, child.n_slices = part.slices, node.n_slices * (part.slices != NULL)
            if node.row_buffer != NULL:
                atomic_add(&node.row_buffer.ref_count, 1)
            if not frontier_append(children, &child):
                return False
        return True


cdef void divide_job(void* grower, Py_ssize_t item, int thread_id) noexcept nogil:
    cdef Desk** desks = (<MultiwayGrower>grower).desks
    cdef Py_ssize_t i, first, stop
    first, stop = slice_range(<Grower>grower, item)
    for i in range(first, stop):
        divide_span(
            &desks[0].division, (<Grower>grower).parallel_slices, i,
            (<Grower>grower).workspaces[thread_id].scratch, desks[thread_id].cursors,
        )


cdef bint record_plan(
    LinkedNode* node, const Plan* plan, int32_t feature, int32_t* cursors, GrowerWorkspace* workspace
) noexcept nogil:
    cdef SplitRecord fork = SplitRecord(feature, plan.n_branches, plan.missing_child, plan.test)
    cdef Py_ssize_t i, start = 0
    cdef Py_ssize_t n_codes = 2 if plan.test == EQUAL_WIDTHS else 2 * plan.n_branches - 2
    cdef uint32_t* codes
    if plan.test == CATEGORIES:
        n_codes = plan.n_branches + plan.n_entries
    if add_split(node, fork, n_codes, &workspace.node_arena) == NULL:
        return False
    codes = codes_of(node.split)
    if plan.test != CATEGORIES:
        memcpy(codes, plan.cuts, n_codes * sizeof(uint32_t))
        return True
    workspace.tree_size.n_categories += plan.n_entries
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
