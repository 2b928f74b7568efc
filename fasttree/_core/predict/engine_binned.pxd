# The form in which many small trees that are summed are applied to a block of binned rows. No row
# is followed: each test in turn is put to all of them, a vector at a time, and moves those that
# are at its node.
#
# - A tree has at most 256 nodes, each after its parent and with one value.
# - The rows' bins are by slot, with SIFTED_ROWS for each; those past the last row hold anything.
from libc.stdint cimport int32_t, uint8_t


cdef enum:
    SIFTED_ROWS = 256


cdef struct Hole:  # a test
    int32_t slot
    uint8_t node, left
    uint8_t bias  # is added to the bin, so that missing wraps round to zero if it goes left
    uint8_t bar  # of numbers: the highest such sum that goes left
    int32_t n_listed  # of categories: how many bins go left; negative for numbers


cdef struct Mesh:  # a tree
    const Hole* holes
    const uint8_t* listed  # those bins, test after test
    const double* values  # by node
    int32_t n_holes, output


cdef inline void sift(
    const Mesh* meshes, Py_ssize_t n_meshes, const uint8_t* bins, Py_ssize_t n_rows, double* sums
) noexcept nogil:
    """Add each tree's answers to its output's sums, of which there are SIFTED_ROWS."""
    cdef uint8_t[SIFTED_ROWS] places
    cdef Py_ssize_t tree, i
    cdef const double* values
    cdef double* of_output
    for tree in range(n_meshes):
        find_places(meshes + tree, bins, places)
        values, of_output = meshes[tree].values, sums + meshes[tree].output * SIFTED_ROWS
        for i in range(n_rows):
            of_output[i] += values[places[i]]


cdef inline void find_places(
    const Mesh* mesh, const uint8_t* all_bins, uint8_t* found
) noexcept nogil:
    cdef uint8_t[SIFTED_ROWS] places, children
    cdef const uint8_t* listed = mesh.listed
    cdef const uint8_t* bins
    cdef Py_ssize_t test, i, j
    cdef uint8_t child, right, bin_
    cdef Hole hole
    for i in range(SIFTED_ROWS):
        places[i] = 0
    for test in range(mesh.n_holes):
        hole = mesh.holes[test]
        bins, right = all_bins + hole.slot * SIFTED_ROWS, hole.left + 1
        if hole.n_listed < 0:
            for i in range(SIFTED_ROWS):
                child = right if <uint8_t>(bins[i] + hole.bias) > hole.bar else hole.left
                places[i] = child if places[i] == hole.node else places[i]
            continue
        for i in range(SIFTED_ROWS):
            children[i] = right
        for j in range(hole.n_listed):
            bin_ = listed[j]
            for i in range(SIFTED_ROWS):
                children[i] = hole.left if bins[i] == bin_ else children[i]
        for i in range(SIFTED_ROWS):
            child = children[i]
            places[i] = child if places[i] == hole.node else places[i]
        listed += hole.n_listed
    for i in range(SIFTED_ROWS):
        found[i] = places[i]
