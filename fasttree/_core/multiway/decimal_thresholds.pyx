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
    """Raise each threshold to its larger form, unless a training row would change sides."""
    cdef SortedValues values = SortedValues(splitter.table, targets)
    cdef double[::1] thresholds = np.array(upper)
    cdef Py_ssize_t node, child
    cdef double raised
    with nogil:
        for node in range(upper.shape[0]):
            for child in range(first_child[node], first_child[node] + n_children[node] - 1):
                raised = larger_representation(upper[child])
                if upper[child] < raised < upper[child + 1]:
                    if raised < next_value(values, feature[node], upper[child]):
                        thresholds[child] = raised
    return thresholds.base


cdef double larger_representation(double threshold) noexcept nogil:
    """The larger of a decimal's float32 and float64 forms. Any other threshold is unchanged."""
    if not fabs(threshold) < 2.0 ** 23 or threshold == floor(threshold):
        return threshold
    cdef float as_float32 = <float>threshold
    cdef double decimal, scale
    cdef int digits, decimals = -<int>floor(log10(fabs(threshold))) - 1
    for digits in range(1, FLOAT32_DIGITS + 1):
        if not 0 <= decimals + digits < N_POWERS_OF_TEN:
            continue
        scale = POWERS_OF_TEN[decimals + digits]
        decimal = rint(as_float32 * scale) / scale
        if <float>decimal == as_float32:
            # The midpoint of two float32s is neither form of the short decimal between them.
            if threshold == as_float32 or threshold == decimal or digits <= SHORT_DIGITS:
                if threshold >= min(decimal, <double>as_float32):
                    return max(threshold, decimal, <double>as_float32)
            break
    return threshold


cdef double next_value(SortedValues values, Py_ssize_t feature, double threshold) noexcept nogil:
    """The smallest value above a threshold among the training rows."""
    cdef Py_ssize_t n_indices = values.count_positions(feature)
    cdef Py_ssize_t index = values.find_last_at_most(
        feature, ExactValue(threshold, 0), -1, n_indices
    )
    index = values.find_present(feature, index + 1, 1)
    return values.value_at(feature, index).nearest if index < n_indices else INFINITY
