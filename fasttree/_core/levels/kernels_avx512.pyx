"""The kernels, compiled for CPUs with AVX-512."""

from fasttree._core.split.kernels cimport Kernels, install_kernels


def install(size_t address):
    install_kernels(<Kernels*>address)
