"""The Recall Tree's kernels, compiled for any CPU."""

from fasttree._core.recall.kernels cimport RecallKernels, install_recall_kernels


def install(size_t address):
    install_recall_kernels(<RecallKernels*>address)
