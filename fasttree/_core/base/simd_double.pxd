# As many doubles as the CPU's vectors hold, for loops that compilers do not vectorise by
# themselves. Arithmetic works lane by lane, and a plain double in it stands for every lane.

cdef extern from "platform.h" nogil:
    ctypedef double SimdDouble "ft_lanes"
    enum: N_LANES "FT_N_LANES"  # divides 8

    SimdDouble load "ft_load_lanes" (const double* first)
    void store "ft_store_lanes" (double* first, SimdDouble lanes)
    SimdDouble broadcast "ft_spread" (double value)
    SimdDouble minimum "ft_lower" (SimdDouble a, SimdDouble b)  # both give b if either is NaN
    SimdDouble maximum "ft_higher" (SimdDouble a, SimdDouble b)
    SimdDouble where_less "ft_if_below" (SimdDouble a, SimdDouble b, SimdDouble then, SimdDouble otherwise)  # a < b
    SimdDouble where_nan "ft_if_nan" (SimdDouble a, SimdDouble then, SimdDouble otherwise)


cdef inline Py_ssize_t round_up_8(Py_ssize_t n) noexcept nogil:
    """Rounded up, so that a vectorised loop has no remainder to finish."""
    return (n + 7) & ~7
