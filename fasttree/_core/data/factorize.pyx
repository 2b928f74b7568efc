"""Label encoding of objects and numbers, and reading one row from a dict."""

cimport numpy as cnp
from cpython.datetime cimport PyDateTime_Check, import_datetime
from cpython.dict cimport PyDict_GetItemWithError
from cpython.exc cimport PyErr_CheckSignals
from cpython.ref cimport PyObject
from libc.math cimport NAN, fabs
from libc.stdint cimport int32_t, int64_t, uint8_t

import numpy as np

from ..base.fast_paths cimport fast_paths
from ..base.radix_sort cimport SortedEntry, code_of, position_of, sort_keys
from .encoded_table cimport MAX_BYTE_CODES
from .matrix cimport Matrix, load_keys
from .small_hash cimport (
    SmallHash, small_hash_finish, small_hash_init, small_hash_insert, small_hash_overflowed,
)

cnp.import_array()
import_datetime()

cdef enum:
    TILE_ROWS = 512

cdef tuple PLAIN_NUMBERS = (bool, np.float32, np.float64, np.integer, np.bool_)
cdef type DURATION = np.timedelta64  # which NumPy counts among the integers


def factorize(cnp.ndarray values not None):
    """Number the distinct objects of a one-dimensional object array in order of appearance.

    Returns int32 codes and the list of objects. A float NaN has code -1.
    """
    cdef Py_ssize_t i, n = values.shape[0]
    cdef cnp.ndarray result = np.empty(n, np.int32)
    cdef int32_t* codes = <int32_t*>result.data
    cdef dict seen = {}
    cdef list distinct = []
    cdef PyObject* known
    for i in range(n):
        if i & 0xFFFF == 0:
            PyErr_CheckSignals()
        value = cnp.PyArray_GETITEM(values, cnp.PyArray_GETPTR1(values, i))
        if isinstance(value, float) and value != value:
            codes[i] = -1
            continue
        # When clocks go back, Python compares the repeated hour as equal to the first.
        key = (value, ...) if PyDateTime_Check(value) and value.fold else value
        known = PyDict_GetItemWithError(seen, key)
        if known != NULL:
            codes[i] = <object>known
        else:
            codes[i] = len(seen)
            seen[key] = codes[i]
            distinct.append(value)
    return result, distinct


def dense_rank(Matrix matrix not None):
    """For the first column: the first row with each value, by value; and each row's int32 rank."""
    cdef Py_ssize_t n = matrix.n_rows
    cdef cnp.ndarray result = np.empty(n, np.int32), keys
    first_rows = rank_by_hash(matrix, <int32_t*>result.data) if fast_paths.small_hash else None
    if first_rows is None:
        keys = np.empty(n, np.int64)
        load_keys(matrix.views, 0, n, <int64_t*>keys.data)
        first_rows = rank_by_sort(<int64_t*>keys.data, n, <int32_t*>result.data)
    return first_rows, result


cdef cnp.ndarray rank_by_hash(Matrix matrix, int32_t* ranks):
    """Sort only the distinct values. Returns None if there are too many for a small hash table."""
    cdef Py_ssize_t i, size, start = 0, n = matrix.n_rows
    cdef uint8_t[TILE_ROWS] ids
    cdef int32_t[MAX_BYTE_CODES] id_to_rank
    cdef SmallHash table
    small_hash_init(&table, MAX_BYTE_CODES)
    while start < n:
        size = min(TILE_ROWS, n - start)
        small_hash_insert(&table, matrix.views, start, size, ids)
        if small_hash_overflowed(&table):
            return None
        for i in range(size):
            ranks[start + i] = ids[i]
        start += size
    small_hash_finish(&table, matrix.views)
    cdef cnp.ndarray first_rows = rank_by_sort(table.keys, table.count, id_to_rank)
    for i in range(first_rows.shape[0]):
        (<int64_t*>first_rows.data)[i] = table.first_rows[(<int64_t*>first_rows.data)[i]]
    for i in range(n):
        ranks[i] = id_to_rank[ranks[i]]
    return first_rows


cdef cnp.ndarray rank_by_sort(const int64_t* keys, Py_ssize_t n, int32_t* ranks):
    """Write each key's rank, and return the first position of each distinct key."""
    cdef cnp.ndarray scratch = np.empty(2 * n, np.int64)
    cdef int64_t* firsts = <int64_t*>scratch.data
    cdef SortedEntry* entries = <SortedEntry*>firsts + n
    cdef Py_ssize_t i, n_values = 0
    with nogil:
        sort_keys(keys, entries, <SortedEntry*>firsts, n)
        for i in range(n):
            if code_of(entries[i]) == i:
                firsts[n_values] = position_of(entries[i])
                n_values += 1
            ranks[position_of(entries[i])] = n_values - 1
    return scratch[:n_values]


def read_record(dict record not None, tuple keys not None, tuple readers not None):
    """One row as a 1 x n array of doubles, or None if any value needs more than a look-up.

    A reader is `float` for a number, a dict from value to number, a function that returns a
    number or NotImplemented, or None to skip the key.
    """
    cdef cnp.npy_intp[2] shape = [1, len(keys)]
    cdef cnp.ndarray result = cnp.PyArray_EMPTY(2, shape, cnp.NPY_FLOAT64, False)
    cdef double* row = <double*>result.data
    cdef Py_ssize_t i
    for i in range(shape[1]):
        reader = readers[i]
        value = None if reader is None else record.get(keys[i], NotImplemented)
        if value is None or (isinstance(value, float) and value != value):
            row[i] = NAN
            continue
        if type(reader) is dict:
            if not isinstance(value, (str, int, float)):
                return None
            value = (<dict>reader).get(value)
        elif reader is not float:
            value = reader(value)
        if type(value) is float:
            row[i] = value
        elif type(value) is int and -(1 << 53) < value < 1 << 53:
            row[i] = value
        elif isinstance(value, DURATION):
            return None
        elif isinstance(value, PLAIN_NUMBERS) and not fabs(value) >= 2.0 ** 53:
            row[i] = value
        else:
            return None
    return result
