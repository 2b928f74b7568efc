"""A package of someone else's, which knows only fasttree's public interface."""

from Cython.Build import cythonize
from setuptools import setup

import fasttree as ft

setup(name="other", ext_modules=cythonize("other.pyx", include_path=[ft.get_include()]))
