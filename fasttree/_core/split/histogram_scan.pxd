# BYTE_CODES columns wait in the scanner's batch, so that one pass over the rows can count several.
from .node_columns cimport ColumnSlice
from .workspace cimport Scanner


cdef void join_batch(Scanner* scanner, ColumnSlice** drawn, Py_ssize_t draw_index) noexcept nogil
cdef void scan_batch(Scanner* scanner, ColumnSlice** drawn) noexcept nogil


cdef inline void finish_batch(Scanner* scanner, ColumnSlice** drawn) noexcept nogil:
    if scanner.batch.size:
        scan_batch(scanner, drawn)
