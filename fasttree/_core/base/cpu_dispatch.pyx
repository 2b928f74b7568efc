"""Run-time CPU dispatch: choose the widest SIMD instructions that this CPU has.

A loop that gains from wide vectors is written once, as an inline function. A package lists such
kernels in the table of its `kernels.pxd`, which setup.py compiles once for each instruction set.
All of those give the same bits.
"""

from importlib import import_module

from .platform cimport vector_level

LEVELS = ("plain", "avx2", "avx512")[: 1 + vector_level()]

cdef dict tables = {}  # the address of each package's table
cdef str level_in_use = LEVELS[len(LEVELS) - 1]


def register(str package, size_t address):
    """Fill in a package's table of kernels."""
    tables[package] = address
    import_module(f"{package}.kernels_{level_in_use}").install(address)


def use(str level):
    """Switch every table to one of `LEVELS`, so that tests can compare them."""
    global level_in_use
    level_in_use = LEVELS[LEVELS.index(level)]
    for package, address in tables.items():
        register(package, address)
