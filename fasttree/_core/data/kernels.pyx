"""Holds the table of kernels, filled in for this CPU on import."""

from ..base.cpu_dispatch import register

register(__package__, <size_t>&kernels)
