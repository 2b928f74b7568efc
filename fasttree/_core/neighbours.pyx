"""The training values that lie next to thresholds."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

import numpy as np

from .matrix cimport Exact
from .search cimport Search
from .spectrum cimport Spectrum
from .targets cimport Targets


def next_values(
    Search search not None,
    Targets targets not None,
    const int32_t[::1] features,
    const double[::1] bounds,
):
    """For each bound, its feature's least value above it among the rows that take part."""
    cdef Spectrum spectrum = Spectrum(search.table, targets)
    cdef double[::1] values = np.full(bounds.shape[0], INFINITY)
    cdef Py_ssize_t i, index, n_indices
    with nogil:
        for i in range(bounds.shape[0]):
            n_indices = spectrum.count_places(features[i])
            index = spectrum.last_within(features[i], Exact(bounds[i], 0), -1, n_indices)
            index = spectrum.next_held(features[i], index + 1, 1)
            if index < n_indices:
                values[i] = spectrum.value_at(features[i], index).nearest
    return values.base
