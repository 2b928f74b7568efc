"""Routes a table's weighted rows down a fitted tree, for pruning."""

cimport cython
from libc.math cimport fabs
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy

from ..base.arena cimport reserve
from ..base.fast_paths cimport fast_paths
from ..base.platform cimport bit_length
from ..base.radix_sort cimport code_of, make_entry, position_of, sort_entries
from ..data.matrix cimport ColumnView, ExactValue, double_at, gather_doubles
from ..split.targets cimport Targets, is_included, row_weight
from ..tree.tree_view cimport EVERY_CHILD, TreeView, find_branch, weight_of_children

cdef enum:
    ROWS_BETWEEN_CHECKS = 1 << 16
    ENTRIES_PER_SEARCH = 8  # of a sparse column, that are read in the time of one binary search
    MISSING = 0  # sorts before the branches


@cython.final
cdef class RowTraversal:
    """Starts with one visit, to the root, by all the included rows."""

    def __cinit__(
        self, TreeView tree not None, Matrix matrix not None, Targets targets not None,
        bint learns_fractions, bint has_all_branches,
    ):
        cdef NodeVisit root = NodeVisit(0, NO_NODE, 0, 0, 0, 0, 0, 0, matrix.n_rows)
        cdef Py_ssize_t row
        self.nodes, self.targets, self.owners = &tree.nodes, &targets.data, (tree, targets)
        self.matrix, self.pool = matrix, ThreadPool(1)
        self.learns_fractions, self.has_all_branches = learns_fractions, has_all_branches
        self.has_binary_path = fast_paths.prune_binary_split
        self.order = <SortedEntry*>malloc(2 * (matrix.n_rows + 1) * sizeof(SortedEntry))
        if self.order == NULL or not self.reserve_rows(matrix.n_rows + 1):
            raise MemoryError
        self.scratch = self.order + matrix.n_rows
        if matrix.sparse and not matrix.is_csr:
            self.densified = <double*>calloc(matrix.n_rows + 1, sizeof(double))
        for row in range(matrix.n_rows):
            if is_included(self.targets, row):
                self.rows[root.n_rows] = row
                self.weights[root.n_rows] = row_weight(self.targets, row)
                root.weight += self.weights[root.n_rows]
                root.n_rows += 1
        self.push(root)

    def __dealloc__(self):
        free(self.rows)
        free(self.weights)
        free(self.visits)
        free(self.order)
        free(self.densified)

    cdef bint reserve_rows(self, Py_ssize_t n_rows) noexcept nogil:
        if reserve(<void**>&self.rows, &self.row_capacity, n_rows, sizeof(uint32_t)):
            if reserve(<void**>&self.weights, &self.weight_capacity, n_rows, sizeof(double)):
                return True
        self.pool.out_of_memory()
        return False

    cdef void push(self, NodeVisit visit) noexcept nogil:
        cdef Py_ssize_t n_needed = self.n_visits + 1
        if not reserve(<void**>&self.visits, &self.visit_capacity, n_needed, sizeof(NodeVisit)):
            self.pool.out_of_memory()
            return
        self.visits[self.n_visits] = visit
        self.n_visits += not self.pool.is_stopped()

    cdef NodeVisit pop(self) noexcept nogil:
        cdef NodeVisit visit = self.visits[self.n_visits - 1]
        cdef Py_ssize_t i, end = visit.top + visit.n_rows
        self.n_visits -= 1
        if visit.n_missing and self.reserve_rows(end + visit.n_missing):
            memcpy(self.rows + visit.top, self.rows + visit.start, visit.n_rows * sizeof(uint32_t))
            memcpy(self.weights + visit.top, self.weights + visit.start, visit.n_rows * 8)
            for i in range(visit.n_missing):
                self.rows[end + i] = self.rows[visit.missing_start + i]
                self.weights[end + i] = self.weights[visit.missing_start + i] * visit.fraction
                visit.weight += self.weights[end + i]
            visit.start, visit.top = visit.top, end + visit.n_missing
            visit.n_rows, visit.n_missing = visit.n_rows + visit.n_missing, 0
        self.rows_since_check += visit.n_rows
        if self.rows_since_check > ROWS_BETWEEN_CHECKS:
            self.rows_since_check = 0
            self.pool.should_stop(0)
        return visit

    cdef void split_visit(self, NodeVisit visit, Py_ssize_t node) noexcept nogil:
        cdef Py_ssize_t key, i = 0, first_visit = self.n_visits
        cdef NodeVisit part = NodeVisit(NO_NODE, node, visit.start, 0, 0, 0, 0, 0, visit.top)
        cdef NodeVisit missing = part
        cdef Py_ssize_t highest = self.find_keys(visit, node)
        if highest == 0:
            self.split_binary(visit, node)
            return
        sort_entries(self.order, self.scratch, visit.n_rows, bit_length(highest))
        self.permute(visit)
        while i < visit.n_rows:
            key, part.start = code_of(self.order[i]), visit.start + i
            while i < visit.n_rows and code_of(self.order[i]) == key:
                i += 1
            part.n_rows, part.node = visit.start + i - part.start, NO_NODE
            part.weight = self.sum_weights(part.start, part.n_rows)
            if MISSING < key <= self.nodes.n_children[node]:
                part.node = self.nodes.first_child[node] + key - 1
            if key == MISSING and self.nodes.missing_child[node] == EVERY_CHILD:
                missing = part
            else:
                self.push(part)
        if missing.n_rows:
            self.distribute_missing(missing, node, first_visit)

    cdef Py_ssize_t find_keys(self, NodeVisit visit, Py_ssize_t node) noexcept nogil:
        """Put each row's key in `order`: MISSING, its branch plus one, or else a category.

        Returns a bound on the keys, or 0 if they are all of the first two branches.
        """
        cdef const TreeNodes* nodes = self.nodes
        cdef const uint32_t* rows = self.rows + visit.start
        cdef double* values = <double*>self.scratch
        cdef Py_ssize_t i, key, lowest = 1, highest = 1, feature = nodes.feature[node]
        cdef bint is_gathered = self.gather_values(visit, feature, values)
        cdef ExactValue value
        if is_gathered and self.has_binary_path:
            if compare_all(nodes, node, values, visit.n_rows, self.order):
                return 0
        for i in range(visit.n_rows):
            if not is_gathered or fabs(values[i]) >= 2.0 ** 53:
                value = self.matrix.value_at(rows[i], feature)
            else:
                value = ExactValue(values[i], 0)
            key = max(find_branch(nodes, node, value) + 1, MISSING)
            if key == MISSING and value.nearest == value.nearest and not self.has_all_branches:
                key = nodes.n_children[node] + 1 + <Py_ssize_t>value.nearest
            self.order[i] = make_entry(key, i)
            lowest, highest = min(lowest, key), max(highest, key)
        return 0 if self.has_binary_path and lowest != MISSING and highest <= 2 else highest

    cdef bint gather_values(self, NodeVisit visit, Py_ssize_t feature, double* out) noexcept nogil:
        """Return False if it is quicker to search a sparse matrix for each row's value."""
        cdef const uint32_t* rows = self.rows + visit.start
        cdef ColumnView column
        cdef Py_ssize_t i
        if not self.matrix.sparse:
            gather_doubles(&self.matrix.views[feature], rows, visit.n_rows, out)
            return True
        if self.densified == NULL:
            return False
        column = self.matrix.view(feature)
        if column.length > ENTRIES_PER_SEARCH * visit.n_rows:
            return False
        for i in range(column.length):
            self.densified[column.indices[i]] = double_at(&column, i)
        for i in range(visit.n_rows):
            out[i] = self.densified[rows[i]]
        for i in range(column.length):
            self.densified[column.indices[i]] = 0
        return True

    cdef void split_binary(self, NodeVisit visit, Py_ssize_t node) noexcept nogil:
        """Two branches and no missing values: the usual case, in a third of the time of a sort."""
        cdef Py_ssize_t i, side, n_right = 0
        cdef NodeVisit child_visit = NodeVisit(NO_NODE, node, visit.start, 0, 0, 0, 0, 0, visit.top)
        cdef SortedEntry entry
        for i in range(visit.n_rows):
            entry = self.order[i]
            self.order[i - n_right] = self.scratch[n_right] = entry
            n_right += code_of(entry) - 1
        memcpy(self.order + visit.n_rows - n_right, self.scratch, n_right * sizeof(SortedEntry))
        self.permute(visit)
        for side in range(2):
            child_visit.node = self.nodes.first_child[node] + side
            child_visit.start += child_visit.n_rows
            child_visit.n_rows = n_right if side else visit.n_rows - n_right
            child_visit.weight = self.sum_weights(child_visit.start, child_visit.n_rows)
            if child_visit.n_rows:
                self.push(child_visit)

    cdef void permute(self, NodeVisit visit) noexcept nogil:
        """Permute the visit's rows as `order` says."""
        cdef uint32_t* rows = self.rows + visit.start
        cdef double* weights = self.weights + visit.start
        cdef Py_ssize_t i
        for i in range(visit.n_rows):
            (<uint32_t*>self.scratch)[i] = rows[position_of(self.order[i])]
        memcpy(rows, self.scratch, visit.n_rows * sizeof(uint32_t))
        if self.is_weighted():
            for i in range(visit.n_rows):
                (<double*>self.scratch)[i] = weights[position_of(self.order[i])]
            memcpy(weights, self.scratch, visit.n_rows * sizeof(double))

    cdef bint is_weighted(self) noexcept nogil:
        return self.has_fractional_rows or self.targets.weights != NULL

    cdef double sum_weights(self, Py_ssize_t start, Py_ssize_t n_rows) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t i
        if not self.is_weighted():
            return n_rows
        for i in range(start, start + n_rows):
            total += self.weights[i]
        return total

    cdef void distribute_missing(
        self, NodeVisit missing, Py_ssize_t node, Py_ssize_t first_visit
    ) noexcept nogil:
        """Divide the missing rows among the visits from `first_visit` on, or among all children."""
        cdef Py_ssize_t i, child, first = self.nodes.first_child[node], stop = self.n_visits
        cdef double total = 0
        cdef NodeVisit* visit
        cdef NodeVisit unvisited = missing
        self.has_fractional_rows = True
        if self.learns_fractions:
            for i in range(first_visit, stop):
                total += self.visits[i].weight
            if total == 0:
                self.push(missing)
                return
        else:
            total, i = weight_of_children(self.nodes, node), first_visit
            unvisited.n_rows, unvisited.weight = 0, 0
            for child in range(first, first + self.nodes.n_children[node]):
                unvisited.node = child
                if i < stop and self.visits[i].node == child:
                    i += 1
                elif self.nodes.weight[child] > 0:
                    self.push(unvisited)
        for i in range(first_visit, self.n_visits):
            visit = &self.visits[i]
            if self.learns_fractions:
                visit.fraction = visit.weight / total
            elif visit.node != NO_NODE:
                visit.fraction = self.nodes.weight[visit.node] / total
            visit.missing_start = missing.start
            visit.n_missing = missing.n_rows * (visit.fraction > 0)


cdef inline bint compare_all(
    const TreeNodes* nodes, Py_ssize_t node, const double* values, Py_ssize_t n, SortedEntry* order
) noexcept nogil:
    """Find the keys, if the split is one plain threshold and no value is missing."""
    cdef double threshold = nodes.upper[nodes.first_child[node]]
    cdef bint any_missing = False
    cdef Py_ssize_t i
    if nodes.n_children[node] > 2 or not fabs(threshold) < 2.0 ** 53:
        return False
    for i in range(n):
        order[i] = make_entry(1 + (values[i] > threshold), i)
        any_missing |= values[i] != values[i]
    return not any_missing
