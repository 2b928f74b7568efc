"""The Recall Tree's kernels, compiled for CPUs with AVX2."""

from fasttree._core.recall.kernels cimport RecallKernels, install_recall_kernels


def install(size_t address):
    install_recall_kernels(<RecallKernels*>address)
