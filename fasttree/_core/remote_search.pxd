# The best split of a node of which only the histogram is here; see remote_counts.pxd. Its cells are
# restated as the buckets of a sample, for the judges that a single machine uses.
#
# - Weights in histograms are the user's times `weight_unit`, a power of two.
# - `sample.summary` is in the user's units.
from .arena cimport Arena
from .categories cimport CategoryScratch
from .contest cimport Contest, Limits, Split
from .remote_counts cimport Counter, Shoot
from .sample cimport Sample
from .sweeps cimport Group
from .table cimport Table
from .targets cimport Targets


cdef class RemoteSearch:
    cdef Counter counter
    cdef Targets targets
    cdef readonly Table of_values, of_codes  # each has a row for every code of a number
    cdef double weight_unit
    cdef double rescale  # from the residuals of the node's histogram to its sample's
    cdef Py_ssize_t n_present  # classes
    cdef Arena arena
    cdef Sample sample
    cdef Contest contest
    cdef CategoryScratch scratch
    cdef Group* groups
    cdef double* buckets
    cdef const double* best_cells  # of the column that `best_split` chose

    cdef void take_classes(self, const double* heading) noexcept
    cdef void take_values(
        self, const double* heading, double centre, double scale, double lowest, double highest
    ) noexcept
    cdef Split best_split(self, const Shoot* shoot, const double* heading, Limits limits) noexcept
    cdef Py_ssize_t make_groups(self, Py_ssize_t column, const double* cells) noexcept
