"""Boosting's kernels, compiled for CPUs with AVX-512."""

from fasttree._core.boosting.kernels cimport BoostingKernels, install_boosting_kernels


def install(size_t address):
    install_boosting_kernels(<BoostingKernels*>address)
