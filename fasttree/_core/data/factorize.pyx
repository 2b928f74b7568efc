"""Loops over Python objects that would be too slow in Python."""

cimport numpy as cnp
from cpython.datetime cimport PyDateTime_Check, import_datetime
from cpython.dict cimport PyDict_GetItemWithError
from cpython.exc cimport PyErr_CheckSignals
from cpython.ref cimport PyObject
from libc.math cimport NAN, fabs
from libc.stdint cimport int32_t

import numpy as np

cnp.import_array()
import_datetime()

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
        # When clocks go back, Python takes the repeated hour for equal to the first.
        key = (value, ...) if PyDateTime_Check(value) and value.fold else value
        known = PyDict_GetItemWithError(seen, key)
        if known != NULL:
            codes[i] = <object>known
        else:
            codes[i] = len(seen)
            seen[key] = codes[i]
            distinct.append(value)
    return result, distinct


def read_record(dict record not None, tuple keys not None, tuple readers not None):
    """One row as a 1 x n array of doubles, or None if any cell needs more than a look-up.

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
