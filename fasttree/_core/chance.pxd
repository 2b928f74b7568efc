# Among many categories some always look different by chance, and the best grouping of them
# beats real features. This measures how much of their difference is more than chance.
#
# Let a_i be row i's weighted residual (a vector, for classes or outputs) and W a category's
# weight. The categories explain B = sum over them of |sum of a_i|^2 / W. The terms |a_i|^2 / W
# are there whatever the categories are. The products between different rows add up to U, which
# by chance has mean 0 and a variance of at most 2 * sum over pairs of |a_i|^2 |a_j|^2 / W^2.
# The credit is (U - 3 standard deviations) / B. A row never vouches for itself, so neither a
# large weight nor an outlier can pass for evidence.
#
# `groups` hold entries. `lanes` is scratch for one value per lane of the sample.
from .sample cimport Sample
from .sweeps cimport Group


cdef double credit_beyond_chance(
    const Sample* sample, const Group* groups, Py_ssize_t n, double* lanes
) noexcept nogil
