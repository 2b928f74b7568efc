"""Send a table's rows down a finished tree, for pruning."""

cimport cython
from libc.math cimport fabs
from libc.stdlib cimport free, malloc, realloc
from libc.string cimport memcpy

from ..base.platform cimport bit_length
from ..base.radix_sort cimport code_of, make_entry, position_of, sort_entries
from ..data.matrix cimport ExactValue, gather_doubles
from ..split.targets cimport Targets, is_included, row_weight
from ..tree.tree_view cimport EVERY_CHILD, TreeView, branch_for, weight_of_children

cdef enum:
    ROWS_BETWEEN_CHECKS = 1 << 16
    MISSING = 0  # sorts before the branches


@cython.final
cdef class RowTraversal:
    """Starts with one visit: to the root, by all the rows that take part."""

    def __cinit__(
        self, TreeView tree not None, Matrix matrix not None, Targets targets not None,
        bint learns_shares, bint has_all_branches,
    ):
        cdef Visit root = Visit(0, NO_NODE, 0, 0, 0, 0, 0, 0, matrix.n_rows)
        cdef Py_ssize_t row
        self.nodes, self.goal, self.owners = &tree.nodes, &targets.data, (tree, targets)
        self.matrix, self.pool = matrix, ThreadPool(1)
        self.learns_shares, self.has_all_branches = learns_shares, has_all_branches
        self.order = <SortedEntry*>malloc(2 * (matrix.n_rows + 1) * sizeof(SortedEntry))
        if self.order == NULL or not self.reserve(matrix.n_rows + 1):
            raise MemoryError
        self.spare = self.order + matrix.n_rows
        for row in range(matrix.n_rows):
            if is_included(self.goal, row):
                self.rows[root.n_rows] = row
                self.weights[root.n_rows] = row_weight(self.goal, row)
                root.weight += self.weights[root.n_rows]
                root.n_rows += 1
        self.push(root)

    def __dealloc__(self):
        free(self.rows)
        free(self.weights)
        free(self.visits)
        free(self.order)

    cdef bint reserve(self, Py_ssize_t n_rows) noexcept nogil:
        cdef void* block
        if n_rows <= self.room:
            return True
        n_rows = max(n_rows, 2 * self.room)
        block = realloc(self.rows, n_rows * sizeof(uint32_t))
        if block != NULL:
            self.rows = <uint32_t*>block
            block = realloc(self.weights, n_rows * sizeof(double))
        if block == NULL:
            self.pool.out_of_memory()
            return False
        self.weights, self.room = <double*>block, n_rows
        return True

    cdef void push(self, Visit visit) noexcept nogil:
        cdef void* block
        if self.n_visits == self.visit_room:
            block = realloc(self.visits, (2 * self.n_visits + 64) * sizeof(Visit))
            if block == NULL:
                self.pool.out_of_memory()
                return
            self.visits, self.visit_room = <Visit*>block, 2 * self.n_visits + 64
        self.visits[self.n_visits] = visit
        self.n_visits += not self.pool.is_stopped()

    cdef Visit pop(self) noexcept nogil:
        cdef Visit visit = self.visits[self.n_visits - 1]
        cdef Py_ssize_t i, end = visit.top + visit.n_rows
        self.n_visits -= 1
        if visit.n_strays and self.reserve(end + visit.n_strays):
            memcpy(self.rows + visit.top, self.rows + visit.start, visit.n_rows * sizeof(uint32_t))
            memcpy(self.weights + visit.top, self.weights + visit.start, visit.n_rows * 8)
            for i in range(visit.n_strays):
                self.rows[end + i] = self.rows[visit.stray_start + i]
                self.weights[end + i] = self.weights[visit.stray_start + i] * visit.share
                visit.weight += self.weights[end + i]
            visit.start, visit.top = visit.top, end + visit.n_strays
            visit.n_rows, visit.n_strays = visit.n_rows + visit.n_strays, 0
        self.rows_since_check += visit.n_rows
        if self.rows_since_check > ROWS_BETWEEN_CHECKS:
            self.rows_since_check = 0
            self.pool.should_stop(0)
        return visit

    cdef void divide(self, Visit visit, Py_ssize_t test) noexcept nogil:
        cdef Py_ssize_t key, i = 0, base = self.n_visits
        cdef Visit run = Visit(NO_NODE, test, visit.start, 0, 0, 0, 0, 0, visit.top), strays = run
        cdef Py_ssize_t highest = self.find_keys(visit, test)
        if highest == 0:
            self.halve(visit, test)
            return
        sort_entries(self.order, self.spare, visit.n_rows, bit_length(highest))
        self.permute(visit)
        while i < visit.n_rows:
            key, run.start = code_of(self.order[i]), visit.start + i
            while i < visit.n_rows and code_of(self.order[i]) == key:
                i += 1
            run.n_rows, run.node = visit.start + i - run.start, NO_NODE
            run.weight = self.weigh(run.start, run.n_rows)
            if MISSING < key <= self.nodes.n_children[test]:
                run.node = self.nodes.first_child[test] + key - 1
            if key == MISSING and self.nodes.missing_child[test] == EVERY_CHILD:
                strays = run
            else:
                self.push(run)
        if strays.n_rows:
            self.add_strays(strays, test, base)

    cdef Py_ssize_t find_keys(self, Visit visit, Py_ssize_t test) noexcept nogil:
        """Put each row's key in `order`: MISSING, its branch plus one, or else a category.

        Returns a bound on the keys, or 0 if they are all of the first two branches.
        """
        cdef const Nodes* nodes = self.nodes
        cdef const uint32_t* rows = self.rows + visit.start
        cdef double* values = <double*>self.spare
        cdef Py_ssize_t i, key, lowest = 1, highest = 1, feature = nodes.feature[test]
        cdef bint sparse = self.matrix.sparse
        cdef ExactValue value
        if not sparse:
            gather_doubles(&self.matrix.views[feature], rows, visit.n_rows, values)
            if compare_all(nodes, test, values, visit.n_rows, self.order):
                return 0
        for i in range(visit.n_rows):
            if sparse or fabs(values[i]) >= 2.0 ** 53:
                value = self.matrix.value_at(rows[i], feature)
            else:
                value = ExactValue(values[i], 0)
            key = max(branch_for(nodes, test, value) + 1, MISSING)
            if key == MISSING and value.nearest == value.nearest and not self.has_all_branches:
                key = nodes.n_children[test] + 1 + <Py_ssize_t>value.nearest
            self.order[i] = make_entry(key, i)
            lowest, highest = min(lowest, key), max(highest, key)
        return highest if lowest == MISSING or highest > 2 else 0

    cdef void halve(self, Visit visit, Py_ssize_t test) noexcept nogil:
        """The usual case, in a third of the time that sorting takes."""
        cdef Py_ssize_t i, side, n_right = 0
        cdef Visit half = Visit(NO_NODE, test, visit.start, 0, 0, 0, 0, 0, visit.top)
        cdef SortedEntry entry
        for i in range(visit.n_rows):
            entry = self.order[i]
            self.order[i - n_right] = self.spare[n_right] = entry
            n_right += code_of(entry) - 1
        memcpy(self.order + visit.n_rows - n_right, self.spare, n_right * sizeof(SortedEntry))
        self.permute(visit)
        for side in range(2):
            half.node = self.nodes.first_child[test] + side
            half.start += half.n_rows
            half.n_rows = n_right if side else visit.n_rows - n_right
            half.weight = self.weigh(half.start, half.n_rows)
            if half.n_rows:
                self.push(half)

    cdef void permute(self, Visit visit) noexcept nogil:
        """Put the visit's rows in `order`."""
        cdef uint32_t* rows = self.rows + visit.start
        cdef double* weights = self.weights + visit.start
        cdef Py_ssize_t i
        for i in range(visit.n_rows):
            (<uint32_t*>self.spare)[i] = rows[position_of(self.order[i])]
        memcpy(rows, self.spare, visit.n_rows * sizeof(uint32_t))
        if self.is_weighted():
            for i in range(visit.n_rows):
                (<double*>self.spare)[i] = weights[position_of(self.order[i])]
            memcpy(weights, self.spare, visit.n_rows * sizeof(double))

    cdef bint is_weighted(self) noexcept nogil:
        return self.met_strays or self.goal.weights != NULL

    cdef double weigh(self, Py_ssize_t start, Py_ssize_t n_rows) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t i
        if not self.is_weighted():
            return n_rows
        for i in range(start, start + n_rows):
            total += self.weights[i]
        return total

    cdef void add_strays(self, Visit strays, Py_ssize_t test, Py_ssize_t base) noexcept nogil:
        """Share the strays out among the visits from `base` on, or among all the children."""
        cdef Py_ssize_t i, child, first = self.nodes.first_child[test], stop = self.n_visits
        cdef double total = 0
        cdef Visit* visit
        cdef Visit unvisited = strays
        self.met_strays = True
        if self.learns_shares:
            for i in range(base, stop):
                total += self.visits[i].weight
            if total == 0:
                self.push(strays)
                return
        else:
            total, i = weight_of_children(self.nodes, test), base
            unvisited.n_rows, unvisited.weight = 0, 0
            for child in range(first, first + self.nodes.n_children[test]):
                unvisited.node = child
                if i < stop and self.visits[i].node == child:
                    i += 1
                elif self.nodes.weight[child] > 0:
                    self.push(unvisited)
        for i in range(base, self.n_visits):
            visit = &self.visits[i]
            if self.learns_shares:
                visit.share = visit.weight / total
            elif visit.node != NO_NODE:
                visit.share = self.nodes.weight[visit.node] / total
            visit.stray_start, visit.n_strays = strays.start, strays.n_rows * (visit.share > 0)


cdef inline bint compare_all(
    const Nodes* nodes, Py_ssize_t test, const double* values, Py_ssize_t n, SortedEntry* order
) noexcept nogil:
    """Find the keys quickly, if the test is one plain threshold and no value is missing."""
    cdef double threshold = nodes.upper[nodes.first_child[test]]
    cdef bint any_missing = False
    cdef Py_ssize_t i
    if nodes.n_children[test] > 2 or not fabs(threshold) < 2.0 ** 53:
        return False
    for i in range(n):
        order[i] = make_entry(1 + (values[i] > threshold), i)
        any_missing |= values[i] != values[i]
    return not any_missing
