"""Choose the widest vectors that the CPU has."""

from importlib import import_module

from .platform cimport vector_level

LEVELS = ("plain", "avx2", "avx512")[: 1 + vector_level()]

cdef dict addresses = {}  # of each family's table of kernels
cdef str in_use = LEVELS[len(LEVELS) - 1]


def register(str family, size_t address):
    """Fill in a table of kernels from the module `levels.FAMILY_LEVEL`."""
    addresses[family] = address
    import_module(f"{__package__}.levels.{family}_{in_use}").install(address)


def use(str level):
    """Run the kernels of one of `LEVELS` from now on. Tests try each."""
    global in_use
    in_use = LEVELS[LEVELS.index(level)]
    for family, address in addresses.items():
        register(family, address)


register("kernels", <size_t>&kernels)
