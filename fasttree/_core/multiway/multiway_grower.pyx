"""The multiway grower: scans a node's features, records the split and creates the children."""

from libc.math cimport fabs
from libc.stdint cimport UINT64_MAX, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport malloc
from libc.string cimport memcpy, memset

from ..base.platform cimport atomic_add
from ..base.radix_sort cimport SortedEntry, code_of, make_entry, position_of
from ..base.random cimport splitmix64
from ..data.encoded_table cimport NO_CODE, EncodedColumn
from ..grow.frontier cimport MissingRows, frontier_append, open_node_free
from ..grow.grower cimport GrowerWorkspace, record_node, slice_range
from ..grow.node_builder cimport (
    CATEGORIES, EQUAL_WIDTHS, MIDPOINTS, LinkedNode, SplitRecord, add_split, children_of, codes_of,
)
from ..split.accumulator cimport Bin
from ..split.best_split cimport SplitLimits
from ..split.node_columns cimport drop_constant
from ..split.node_stats cimport NodeStats, node_stats_compute
from ..tree.tree_view cimport EVERY_CHILD
from .information_gain cimport TOLERANCE, presence_callbacks
from .partition cimport BranchRows, merge_missing_rows, partition_column, partition_rows


cdef class MultiwayGrower(Grower):
    """What ID3 and C4.5 have in common."""

    cdef int set_up(
        self, ScanCallbacks callbacks, const void* params, Py_ssize_t max_branches
    ) except -1:
        """`max_branches` is the limit for a numeric split."""
        cdef Py_ssize_t sums_size = (self.targets.data.width + 1) * sizeof(double)
        cdef Py_ssize_t n_rows = self.table.n_rows
        cdef Py_ssize_t n_bins = max(self.splitter.max_bins, max_branches) + 2
        cdef MultiwayState* state
        cdef uint8_t* is_presence_only = <uint8_t*>self.allocate(self.table.n_columns)
        cdef ScanCallbacks outer = callbacks
        cdef Py_ssize_t i, thread_id
        self.sorted_values = SortedValues(self.table, self.targets)
        for i in range(self.table.n_columns):
            is_presence_only[i] = (
                self.table.columns[i].missing_code != NO_CODE
                and self.sorted_values.has_one_value(i)
            )
            if is_presence_only[i]:
                outer = presence_callbacks()
        self.states = <MultiwayState**>self.allocate(self.pool.n_threads * sizeof(MultiwayState*))
        for thread_id in range(self.pool.n_threads):
            state = self.states[thread_id] = <MultiwayState*>self.allocate(sizeof(MultiwayState))
            state.context = ScanContext(
                &state.request, callbacks, is_presence_only, params,
                self.min_weight, self.missing_route != EVERY_CHILD,
                <double*>memset(self.allocate(sums_size), 0, sums_size),
                <double*>self.allocate(sums_size), <double*>self.allocate(sums_size),
                <Bin*>self.allocate((n_rows + 2) * sizeof(Bin)),
                <int64_t*>self.workspaces[thread_id].scratch,
                <SortedEntry*>self.allocate(2 * n_bins * sizeof(SortedEntry)),
            )
            state.request = ScanRequest(
                <FeatureGain*>self.allocate(self.table.n_columns * sizeof(FeatureGain)), 2, NULL
            )
            state.split.entries = <SortedEntry*>self.allocate(n_bins * sizeof(SortedEntry))
            state.split.codes = <uint32_t*>self.allocate(2 * max_branches * sizeof(uint32_t))
            state.partition.parts = <BranchRows*>self.allocate(n_bins * sizeof(BranchRows))
            state.partition.moves = <SortedEntry*>self.allocate(n_rows * sizeof(SortedEntry))
            state.cursors = <int32_t*>self.allocate(n_bins * sizeof(int32_t))
            self.splitter.set_callbacks(outer, &state.context, thread_id)
        return 0

    cdef Py_ssize_t choose_split(self, OpenNode* node, int thread_id, bint parallel) noexcept nogil:
        return -1

    cdef const FeatureGain* scan_features(
        self, OpenNode* node, int thread_id, bint parallel
    ) noexcept nogil:
        """The gain of each of the node's slices."""
        cdef ScanRequest* request = &self.states[thread_id].request
        cdef Py_ssize_t i
        for i in range(node.n_slices):
            request.gains[i].gain = -1
        self.states[thread_id].context.request = request
        if parallel:
            for i in range(self.pool.n_threads):
                self.states[i].context.request = request
        self.splitter.find_best_split(
            &self.workspaces[thread_id].stats, SplitLimits(1, 0, 0, 0), node.slices, node.n_slices,
            0, thread_id, parallel,
        )
        return request.gains

    cdef Py_ssize_t break_tie(
        self, const OpenNode* node, const FeatureGain* gains, Py_ssize_t winner, bint by_ratio
    ) noexcept nogil:
        """The winner or, with a `tie_seed`, a uniform draw from the slices that tie with it."""
        cdef uint64_t key, min_key = UINT64_MAX
        cdef uint64_t seed = splitmix64(self.splitter.tie_seed + node.n_rows)
        cdef Py_ssize_t i
        cdef FeatureGain best
        if winner < 0 or not self.splitter.tie_seed:
            return winner
        best = gains[winner]
        for i in range(node.n_slices):
            if not is_close(gains[i].gain, best.gain):
                continue
            if by_ratio and not is_close(gains[i].split_information, best.split_information):
                continue
            key = splitmix64(seed + node.slices[i].feature)
            if key < min_key:
                winner, min_key = i, key
        return winner

    cdef void describe_split(
        self, ColumnSlice* winner, const FeatureGain* result, int thread_id
    ) noexcept nogil:
        cdef MultiwayState* state = self.states[thread_id]
        state.request.split = &state.split
        self.splitter.rescan_feature(winner, thread_id)
        state.request.split = NULL

    cdef void describe_presence(self, MultiwaySplit* split, Py_ssize_t feature) noexcept nogil:
        cdef uint32_t code = self.sorted_values.find_present(feature, 0, 1)
        split.kind = CATEGORIES if self.table.columns[feature].view.categorical else MIDPOINTS
        split.n_branches, split.missing_child, split.n_entries = 2, 1, 1
        split.entries[0], split.codes[0], split.codes[1] = make_entry(code, 0), code, NO_CODE

    cdef bint may_split(self, Py_ssize_t depth, double weight) noexcept nogil:
        return depth < self.max_depth and weight >= 2 * self.min_weight - TOLERANCE

    cdef void grow_node(
        self, OpenNode* node, Frontier* children, int thread_id, bint parallel
    ) noexcept nogil:
        cdef NodeStats* stats = &self.workspaces[thread_id].stats
        cdef Py_ssize_t winner = -1
        if self.pool.is_stopped():  # its parent may never have filled in its slices
            open_node_free(node)
            return
        if node.missing_rows.n_rows and not merge_missing_rows(node, &self.targets.data):
            self.pool.out_of_memory()
        else:
            node_stats_compute(stats, node.rows, node.weights, node.n_rows)
            record_node(self.workspaces[thread_id], node.record)
            if self.workspaces[thread_id].node_arena.exhausted:
                self.pool.out_of_memory()
            elif node.n_slices and not stats.summary.pure:
                if self.may_split(node.depth, stats.summary.weight):
                    winner = self.choose_split(node, thread_id, parallel)
        if winner >= 0 and not self.pool.is_stopped():
            if not self.split_node(node, winner, children, thread_id, parallel):
                self.pool.out_of_memory()
        open_node_free(node)

    cdef bint split_node(
        self, OpenNode* node, Py_ssize_t winner, Frontier* children, int thread_id, bint parallel
    ) noexcept nogil:
        """Split on the winning slice. Return False if memory ran out."""
        cdef GrowerWorkspace* workspace = self.workspaces[thread_id]
        cdef MultiwayState* state = self.states[thread_id]
        cdef ColumnSlice* slice = &node.slices[winner]
        cdef const EncodedColumn* column = &self.table.columns[slice.feature]
        cdef Py_ssize_t i, first_child = children.size
        cdef OpenNode* child
        cdef bint any_grows = False
        if state.context.is_presence_only[slice.feature]:
            self.describe_presence(&state.split, slice.feature)
        else:
            state.split.missing_child = self.missing_route
            self.describe_split(slice, state.request.gains + winner, thread_id)
        if not record_split(node.record, &state.split, slice.feature, state.cursors, workspace):
            return False
        partition_rows(
            &state.partition, &state.split, column, slice, node, &workspace.stats,
            workspace.destinations, workspace.scratch,
        )

        if state.split.kind == EQUAL_WIDTHS or (
            state.split.kind == CATEGORIES and state.split.n_branches == state.split.n_entries
        ):
            slice.length = 0  # the feature cannot split any descendant
        state.partition.n_slices = node.n_slices = drop_constant(node.slices, node.n_slices)
        if not self.add_children(node, children, thread_id):
            return False
        for i in range(first_child, children.size):
            any_grows |= children.items[i].slices != NULL
        if any_grows and parallel:
            self.run_on_slices(partition_job, node.slices, node.n_slices)
        elif any_grows:
            for i in range(node.n_slices):
                partition_column(&state.partition, node.slices, i, workspace.scratch, state.cursors)
        # After a stop, some slices may not have been partitioned.
        if not (self.pool.is_stopped() or state.partition.is_fractional):
            for i in range(first_child, children.size):
                child = &children.items[i]
                child.n_slices = drop_constant(child.slices, child.n_slices)
        return True

    cdef bint add_children(self, OpenNode* node, Frontier* children, int thread_id) noexcept nogil:
        """Append an open node for each non-empty part, and allocate its slices if it may split."""
        cdef GrowerWorkspace* workspace = self.workspaces[thread_id]
        cdef MultiwayPartition* partition = &self.states[thread_id].partition
        cdef BranchRows missing = partition.parts[partition.n_parts - 1]
        cdef double fraction, known_weight = workspace.stats.weight - missing.weight
        cdef Py_ssize_t i, slices_size = node.n_slices * sizeof(ColumnSlice)
        cdef BranchRows* part
        cdef const LinkedNode* parent = node.record
        cdef OpenNode child
        partition.is_fractional = missing.n_rows and self.missing_route == EVERY_CHILD
        for i in range(partition.n_parts - 1):
            part, child = &partition.parts[i], node[0]
            child.record = children_of(parent.split) + i
            if part.n_rows == 0:
                child.record[0] = LinkedNode(0, 0, NULL, parent.values, parent.n_values, 0)
                workspace.tree_size.n_nodes += 1
                workspace.tree_size.n_values += parent.n_values
                continue
            child.rows += part.start
            child.weights = NULL if node.weights == NULL else node.weights + part.start
            child.n_rows, child.depth = part.n_rows, node.depth + 1
            fraction = part.weight / known_weight * partition.is_fractional
            child.missing_rows = MissingRows(
                missing.start - part.start, missing.n_rows * partition.is_fractional, fraction
            )
            if node.n_slices and part.n_rows + child.missing_rows.n_rows > 1 and self.may_split(
                child.depth,
                (part.weight + fraction * missing.weight) / workspace.stats.weight_scale,
            ):
                part.slices = <ColumnSlice*>malloc(slices_size * (1 + partition.is_fractional))
                if part.slices == NULL:
                    return False
            child.slices, child.n_slices = part.slices, node.n_slices * (part.slices != NULL)
            if node.row_buffer != NULL:
                atomic_add(&node.row_buffer.ref_count, 1)
            if not frontier_append(children, &child):
                return False
        return True


cdef void partition_job(void* grower, Py_ssize_t item, int thread_id) noexcept nogil:
    cdef MultiwayState** states = (<MultiwayGrower>grower).states
    cdef Py_ssize_t i, first, stop
    first, stop = slice_range(<Grower>grower, item)
    for i in range(first, stop):
        partition_column(
            &states[0].partition, (<Grower>grower).parallel_slices, i,
            (<Grower>grower).workspaces[thread_id].scratch, states[thread_id].cursors,
        )


cdef bint record_split(
    LinkedNode* node, const MultiwaySplit* split, int32_t feature, int32_t* cursors,
    GrowerWorkspace* workspace,
) noexcept nogil:
    cdef SplitRecord record = SplitRecord(
        feature, split.n_branches, split.missing_child, split.kind
    )
    cdef Py_ssize_t i, start = 0
    cdef Py_ssize_t n_codes = 2 if split.kind == EQUAL_WIDTHS else 2 * split.n_branches - 2
    cdef uint32_t* codes
    if split.kind == CATEGORIES:
        n_codes = split.n_branches + split.n_entries
    if add_split(node, record, n_codes, &workspace.node_arena) == NULL:
        return False
    codes = codes_of(node.split)
    if split.kind != CATEGORIES:
        memcpy(codes, split.codes, n_codes * sizeof(uint32_t))
        return True
    workspace.tree_size.n_categories += split.n_entries
    memset(cursors, 0, split.n_branches * sizeof(int32_t))
    for i in range(split.n_entries):
        cursors[position_of(split.entries[i])] += 1
    for i in range(split.n_branches):
        codes[start], cursors[i] = cursors[i], start + 1
        start += 1 + codes[start]
    for i in range(split.n_entries):
        codes[cursors[position_of(split.entries[i])]] = code_of(split.entries[i])
        cursors[position_of(split.entries[i])] += 1
    return True


cdef inline bint is_close(double one, double other) noexcept nogil:
    return fabs(one - other) <= 1e-12 * fabs(other)
