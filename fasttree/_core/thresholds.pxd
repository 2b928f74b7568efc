# The best threshold on one feature, from a node's items.
#
# Rows that no item covers hold the column's common value. They are never visited: the items
# below it are swept upwards, and those above it downwards.
from .contest cimport Contest
from .sorting cimport Entry
from .sweeps cimport Group
from .table cimport Column


cdef enum:
    MOST_CACHED_ROWS = 1 << 17  # a sweep over a larger sample fetches its rows ahead


cdef void scan_entries(
    Contest* contest, const Column* column, const Entry* entries, Py_ssize_t n
) noexcept nogil
cdef void scan_groups(
    Contest* contest, const Column* column, const Group* groups, Py_ssize_t n
) noexcept nogil
