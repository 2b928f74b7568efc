"""A finished tree's arrays, borrowed for the kernels."""

cimport cython
cimport numpy as cnp

from .arena cimport arena_free, arena_take
from .sorting cimport make_entry, sort_entries

cnp.import_array()


@cython.final
cdef class TreeView:
    """Borrows the contiguous arrays of a valid `Tree`."""

    def __cinit__(self, dict arrays not None, Py_ssize_t n_features, Py_ssize_t n_values):
        self.arrays = dict(arrays)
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
        self.sort_categories()

    def __dealloc__(self):
        arena_free(&self.arena)

    cdef const void* data(self, str name) except? NULL:
        return (<cnp.ndarray?>self.arrays[name]).data

    cdef int sort_categories(self) except -1:
        cdef Nodes* nodes = &self.nodes
        cdef Py_ssize_t node, branch, i, n, n_categories = nodes.category_start[nodes.size]
        cdef const int64_t* starts
        cdef bint in_order
        nodes.lookup = <Entry*>arena_take(&self.arena, 2 * n_categories * sizeof(Entry))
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
