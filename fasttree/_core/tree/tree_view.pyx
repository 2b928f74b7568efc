"""The C view of a fitted tree, which borrows its arrays."""

cimport cython
cimport numpy as cnp
from libc.stdlib cimport free, malloc

from ..base.radix_sort cimport make_entry, sort_entries

cnp.import_array()


@cython.final
cdef class TreeView:
    """Borrows the contiguous arrays of a valid `Tree`."""

    def __cinit__(self, dict arrays, Py_ssize_t n_features, Py_ssize_t n_values):
        if arrays is not None:
            self.borrow(dict(arrays), n_features, n_values)
            self.sort_categories()

    cdef int borrow(self, dict arrays, Py_ssize_t n_features, Py_ssize_t n_values) except -1:
        self.arrays = arrays
        self.nodes = TreeNodes(
            len(arrays["kind"]), n_features, n_values,
            <const uint8_t*>self.array_data("kind"),
            <const int32_t*>self.array_data("feature"),
            <const int32_t*>self.array_data("first_child"),
            <const int32_t*>self.array_data("n_children"),
            <const int32_t*>self.array_data("missing_child"),
            <const double*>self.array_data("upper"),
            <const int16_t*>self.array_data("upper_remainder"),
            <const double*>self.array_data("weight"),
            <const int64_t*>self.array_data("category_start"),
            <const int32_t*>self.array_data("categories"),
            <const int64_t*>self.array_data("value_start"),
            <const int32_t*>self.array_data("value_index"),
            <const double*>self.array_data("value_data"),
            NULL,
        )
        return 0

    def __dealloc__(self):
        free(self.nodes.category_lookup)

    cdef const void* array_data(self, str name) except? NULL:
        return (<cnp.ndarray?>self.arrays[name]).data

    cdef int sort_categories(self) except -1:
        cdef TreeNodes* nodes = &self.nodes
        cdef Py_ssize_t node, branch, i, n, n_categories = nodes.category_start[nodes.size]
        cdef const int64_t* starts
        cdef bint is_sorted
        cdef SortedEntry* lookup = <SortedEntry*>malloc(2 * n_categories * sizeof(SortedEntry) + 1)
        if lookup == NULL:
            raise MemoryError
        nodes.category_lookup = lookup
        if n_categories == 0:
            return 0
        for node in range(nodes.size):
            if nodes.kind[node] != CATEGORY_SET:
                continue
            starts = nodes.category_start + nodes.first_child[node]
            is_sorted = True
            for branch in range(nodes.n_children[node]):
                for i in range(starts[branch], starts[branch + 1]):
                    lookup[i] = make_entry(nodes.categories[i], branch)
                    is_sorted &= i == starts[0] or lookup[i - 1] < lookup[i]
            if not is_sorted:
                n = starts[nodes.n_children[node]] - starts[0]
                sort_entries(lookup + starts[0], lookup + n_categories, n, 31)
        return 0


def view_stacked_trees(dict arrays not None, sizes, Py_ssize_t n_features, Py_ssize_t n_values):
    """A view of each tree, for valid trees of these sizes whose arrays are concatenated."""
    cdef TreeView view, stacked = TreeView(None, 0, 0)
    cdef Py_ssize_t size
    cdef list views = []
    stacked.borrow(dict(arrays), n_features, n_values)
    for size in sizes.tolist():
        view = TreeView.__new__(TreeView, None, 0, 0)
        stacked.nodes.size = size
        view.arrays, view.nodes = stacked.arrays, stacked.nodes
        view.sort_categories()
        views.append(view)
        advance_to_next_tree(&stacked.nodes)
    return views


cdef void advance_to_next_tree(TreeNodes* nodes) noexcept:
    cdef Py_ssize_t n = nodes.size
    nodes.categories += nodes.category_start[n]
    nodes.value_index += nodes.value_start[n]
    nodes.value_data += nodes.value_start[n]
    nodes.category_start += n + 1
    nodes.value_start += n + 1
    nodes.kind, nodes.feature, nodes.weight = nodes.kind + n, nodes.feature + n, nodes.weight + n
    nodes.first_child, nodes.n_children = nodes.first_child + n, nodes.n_children + n
    nodes.upper, nodes.upper_remainder = nodes.upper + n, nodes.upper_remainder + n
    nodes.missing_child += n
