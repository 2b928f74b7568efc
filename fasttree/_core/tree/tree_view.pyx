"""A finished tree's arrays, borrowed for the kernels."""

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
        self.nodes = Nodes(
            len(arrays["kind"]), n_features, n_values,
            <const uint8_t*>self.data("kind"),
            <const int32_t*>self.data("feature"),
            <const int32_t*>self.data("first_child"),
            <const int32_t*>self.data("n_children"),
            <const int32_t*>self.data("missing_child"),
            <const double*>self.data("upper"),
            <const int16_t*>self.data("upper_remainder"),
            <const double*>self.data("weight"),
            <const int64_t*>self.data("category_start"),
            <const int32_t*>self.data("categories"),
            <const int64_t*>self.data("value_start"),
            <const int32_t*>self.data("value_index"),
            <const double*>self.data("value_data"),
            NULL,
        )
        return 0

    def __dealloc__(self):
        free(self.nodes.lookup)

    cdef const void* data(self, str name) except? NULL:
        return (<cnp.ndarray?>self.arrays[name]).data

    cdef int sort_categories(self) except -1:
        cdef Nodes* nodes = &self.nodes
        cdef Py_ssize_t node, branch, i, n, n_categories = nodes.category_start[nodes.size]
        cdef const int64_t* starts
        cdef bint in_order
        nodes.lookup = <SortedEntry*>malloc(2 * n_categories * sizeof(SortedEntry) + 1)
        if nodes.lookup == NULL:
            raise MemoryError
        for node in range(nodes.size if n_categories else 0):
            if nodes.kind[node] != CATEGORY_SET:
                continue
            starts = nodes.category_start + nodes.first_child[node]
            in_order = True
            for branch in range(nodes.n_children[node]):
                for i in range(starts[branch], starts[branch + 1]):
                    nodes.lookup[i] = make_entry(nodes.categories[i], branch)
                    in_order &= i == starts[0] or nodes.lookup[i - 1] < nodes.lookup[i]
            if not in_order:
                n = starts[nodes.n_children[node]] - starts[0]
                sort_entries(nodes.lookup + starts[0], nodes.lookup + n_categories, n, 31)
        return 0


def view_stacked_trees(dict arrays not None, sizes, Py_ssize_t n_features, Py_ssize_t n_values):
    """For valid trees of these sizes, whose arrays are joined end to end."""
    cdef TreeView view, whole = TreeView(None, 0, 0)
    cdef Py_ssize_t size
    cdef list views = []
    whole.borrow(dict(arrays), n_features, n_values)
    for size in sizes.tolist():
        view = TreeView.__new__(TreeView, None, 0, 0)
        whole.nodes.size = size
        view.arrays, view.nodes = whole.arrays, whole.nodes
        view.sort_categories()
        views.append(view)
        pass_over(&whole.nodes)
    return views


cdef void pass_over(Nodes* nodes) noexcept:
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
