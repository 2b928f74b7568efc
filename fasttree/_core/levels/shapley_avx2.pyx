"""SHAP's kernel, compiled for CPUs with AVX2."""

from fasttree._core.shap.path_kernel cimport Explain, explain


def install(size_t address):
    (<Explain*>address)[0] = explain
