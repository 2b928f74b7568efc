# The bitvector engine: sums a `BinnedForest` for one row, by the method of QuickScorer (Lucchese
# et al., 2015). Every leaf has a bit. A split that would send the row right clears the bits of its
# left subtree, whether or not the row reaches it, and a tree's first remaining bit is the row's
# leaf. The splits that a bin sends right are known in advance, and mostly merged into one mask.
#
# - A tree's bits are consecutive. They are within one word, or else start at the start of one.
# - Nothing changes once it is made, so threads may share it.
from libc.stdint cimport uint64_t

from ..base.arena cimport Arena
from .binned_trees cimport BinnedForest
from .bitvector_kernel cimport LeafMask
from .input cimport InputRows


cdef struct WordMask:
    uint64_t kept
    Py_ssize_t word


cdef struct BinMasks:  # together, they clear what one bin of one feature rules out
    LeafMask merged  # for all the words, or NULL
    const WordMask* others
    Py_ssize_t n_others


cdef class BitvectorForest:
    cdef BinnedForest forest
    cdef Arena arena
    cdef Py_ssize_t n_words, n_mask_bytes
    cdef Py_ssize_t* first_bits  # by tree
    cdef BinMasks** by_bin  # by inner feature


# For dense rows. False if memory ran out.
cdef bint predict_bitvector_rows(
    BitvectorForest engine, const InputRows* rows, double* values
) noexcept nogil
