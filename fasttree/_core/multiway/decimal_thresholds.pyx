"""Thresholds that treat the float32 and the float64 form of a decimal alike.

Those of C4.5 are training values and those of ID3 are round numbers, so later rows often equal
them. The float32 0.7 is under the float64 0.7, and the float32 0.1 is over the float64 0.1.
"""

from libc.math cimport INFINITY, fabs, floor, log10, rint
from libc.stdint cimport int32_t

import numpy as np

from ..data.matrix cimport ExactValue
from ..data.midpoints cimport N_POWERS_OF_TEN, POWERS_OF_TEN
from ..split.splitter cimport Splitter
from ..split.targets cimport Targets
from .sorted_values cimport SortedValues

cdef enum:
    SHORT_DIGITS = 5
    FLOAT32_DIGITS = 9  # enough to identify any float32


def round_up_thresholds(
    Splitter splitter not None,
    Targets targets not None,
    const double[::1] upper,
    const int32_t[::1] feature,
    const int32_t[::1] first_child,
    const int32_t[::1] n_children,
):
    """Raise each threshold to its larger representation, unless a training row changes sides."""
    cdef SortedValues values = SortedValues(splitter.table, targets)
    cdef double[::1] bounds = np.array(upper)
    cdef Py_ssize_t node, child
    cdef double raised
    with nogil:
        for node in range(upper.shape[0]):
            for child in range(first_child[node], first_child[node] + n_children[node] - 1):
                raised = larger_representation(upper[child])
                if upper[child] < raised < upper[child + 1]:
                    if raised < next_value(values, feature[node], upper[child]):
                        bounds[child] = raised
    return bounds.base


cdef double larger_representation(double bound) noexcept nogil:
    """The larger of the float32 and float64 of the decimal that a threshold stands for.

    A whole number, or a threshold that stands for no decimal, is returned as it is.
    """
    if not fabs(bound) < 2.0 ** 23 or bound == floor(bound):
        return bound
    cdef float single = <float>bound
    cdef double decimal
    cdef int digits, decimals = -<int>floor(log10(fabs(bound))) - 1
    for digits in range(1, FLOAT32_DIGITS + 1):
        if not 0 <= decimals + digits < N_POWERS_OF_TEN:
            continue
        decimal = rint(single * POWERS_OF_TEN[decimals + digits]) / POWERS_OF_TEN[decimals + digits]
        if <float>decimal == single:
            # The midpoint of two float32s is neither form of the short decimal between them.
            if bound == single or bound == decimal or digits <= SHORT_DIGITS:
                if bound >= min(decimal, <double>single):
                    return max(bound, decimal, <double>single)
            break
    return bound


cdef double next_value(SortedValues values, Py_ssize_t feature, double bound) noexcept nogil:
    """The smallest value above a threshold among the included rows."""
    cdef Py_ssize_t n_values = values.count_values(feature)
    cdef Py_ssize_t index = values.find_last_at_most(feature, ExactValue(bound, 0), -1, n_values)
    index = values.find_present(feature, index + 1, 1)
    return values.value_at(feature, index).nearest if index < n_values else INFINITY
