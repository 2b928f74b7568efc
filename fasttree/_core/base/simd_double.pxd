# SIMD vectors of doubles at the CPU's full width, for loops that compilers do not vectorise.
#
# - Arithmetic works lane by lane, and a scalar operand applies to every lane.

cdef extern from "platform.h" nogil:
    ctypedef double SimdDouble "ft_simd_double"
    enum: N_LANES "FT_N_LANES"  # divides 8

    SimdDouble load "ft_simd_load" (const double* first)
    void store "ft_simd_store" (double* first, SimdDouble lanes)
    SimdDouble broadcast "ft_broadcast" (double value)
    SimdDouble minimum "ft_minimum" (SimdDouble a, SimdDouble b)  # both give b if either is NaN
    SimdDouble maximum "ft_maximum" (SimdDouble a, SimdDouble b)
    SimdDouble where_less "ft_where_less" (
        SimdDouble a, SimdDouble b, SimdDouble then, SimdDouble otherwise
    )
    SimdDouble where_equal "ft_where_equal" (
        SimdDouble a, SimdDouble b, SimdDouble then, SimdDouble otherwise
    )
    SimdDouble where_nan "ft_where_nan" (SimdDouble a, SimdDouble then, SimdDouble otherwise)


cdef inline Py_ssize_t round_up_8(Py_ssize_t n) noexcept nogil:
    """Padding to this length leaves a vectorised loop without a scalar remainder."""
    return (n + 7) & ~7
