"""Compiles the kernels. Everything else is in pyproject.toml."""

import os
import sys
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup

CORE = Path("fasttree/_core")

# Without fused multiply-add every CPU rounds alike, and so chooses the same splits.
GCC_OR_CLANG = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
GCC_OR_CLANG.append("-Wno-unused-function")  # Cython emits every specialisation, used or not

extensions = [
    Extension(
        f"fasttree._core.{source.stem}",
        [source.as_posix()],
        include_dirs=[str(CORE), numpy.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
        extra_compile_args=[] if sys.platform == "win32" else GCC_OR_CLANG,
    )
    for source in sorted(CORE.glob("*.pyx"))
]

setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build/cython",
        compiler_directives={
            "language_level": 3,
            "auto_pickle": False,
            "binding": False,
            "boundscheck": False,
            "wraparound": False,
            "cdivision": True,
            "cpow": True,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
