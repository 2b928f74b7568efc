# Gets one feature's rows to the judge in order of code, in the cheapest way: a PRESORTED column
# already has them; a BYTE_CODES one joins the batch, unless its buckets would be wide and nearly
# empty; any other is sorted on the spot, and in part if that is enough.
#
# A search for the best split passes over a PRESORTED column whose entries are too few to win.
from .node_columns cimport ColumnSlice
from .workspace cimport Scanner


cdef void scan_feature(Scanner* scanner, ColumnSlice** drawn, Py_ssize_t draw_index) noexcept nogil
