"""Compiles the kernels. Everything else is in pyproject.toml."""

import multiprocessing
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

CORE = Path("fasttree/_core")
# Cython generates this module. A copy of its code in each of the others would double the wheel.
UTILITIES = "fasttree._core._cython"

# Without fused multiply-add every CPU rounds alike, and so chooses the same splits.
GCC_OR_CLANG = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
GCC_OR_CLANG.append("-Wno-unused-function")  # Cython emits every specialisation, used or not
COMPILER = os.environ.get("CC", sysconfig.get_config_var("CC") or "")
# Its name does not tell: "cc" may be either, and on macOS "gcc" is Clang.
if COMPILER and "Free Software Foundation" in subprocess.getoutput(f"{COMPILER} --version"):
    GCC_OR_CLANG.append("-fno-loop-unroll-and-jam")  # it runs first, and spoils vector loops
    GCC_OR_CLANG.append("-Werror=incompatible-pointer-types")  # as it is from GCC 14 on

# tools/sanitize.py names the sanitizers. Python's own flags would excuse a signed overflow.
SANITIZERS = os.environ.get("FASTTREE_SANITIZERS", "")
SANITIZE = [f"-fsanitize={SANITIZERS}"] if SANITIZERS else []
if SANITIZE:
    GCC_OR_CLANG += [*SANITIZE, "-Og", "-g1", "-fstrict-overflow", "-fsanitize-recover=all"]

# These modules are imported only where the CPU has what they need. On ARM, "plain" uses NEON.
AVX2 = ["-mavx2", "-mbmi", "-mbmi2", "-mpopcnt"]
AVX512 = [*AVX2, *(f"-mavx512{part}" for part in ("f", "bw", "dq", "vl"))]
LEVELS = {"plain": []}
if sysconfig.get_platform().endswith("x86_64"):
    LEVELS |= {"avx2": AVX2, "avx512": [*AVX512, "-mprefer-vector-width=512"]}

KERNELS_TEMPLATE = """from {package}.kernels cimport install_kernels

def install(size_t address):
    install_kernels(<void*>address)
"""

DIRECTIVES = {
    "language_level": 3,
    "auto_pickle": False,
    "binding": False,
    "boundscheck": "address" in SANITIZERS,
    "wraparound": False,
    "cdivision": True,
    "cpow": True,
    "freethreading_compatible": True,
}


class BuildCore(build_ext):
    """Runs Cython only when there is something to compile, which an sdist has not."""

    def run(self):
        """Translate every module, and then compile them side by side."""
        if sys.platform == "linux":  # a process that is not forked would run this script again
            multiprocessing.set_start_method("fork", force=True)
        translated = cythonize(
            self.extensions,
            build_dir="build/cython",
            include_path=[".", "fasttree/include"],
            compiler_directives=DIRECTIVES,
            shared_utility_qualified_name=UTILITIES,
            nthreads=os.cpu_count() * (sys.platform == "linux"),
        )
        for module, result in zip(self.extensions, translated, strict=True):
            module.sources, module.depends = result.sources, result.depends
            if sys.platform == "linux" and not (self.inplace or self.editable_mode):
                module.extra_link_args.append("-s")  # only a profiler needs the symbols
        self.parallel = os.cpu_count()
        super().run()


def compiler_flags(module):
    """For one module of the core."""
    if sys.platform == "win32":
        return []
    level = module.rpartition("_")[2]
    if level not in LEVELS:
        return GCC_OR_CLANG
    # Without unrolling, a kernel's speed can change by a quarter with the address of its loop.
    return [*GCC_OR_CLANG, "-funroll-loops", *LEVELS[level]]


def extension(name, sources):
    """One module of the core."""
    return Extension(
        name,
        sources,
        include_dirs=[str(CORE / "base"), numpy.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
        extra_compile_args=compiler_flags(name),
        extra_link_args=[*SANITIZE],
    )


def kernel_extension(package, level):
    """A package's table of SIMD kernels, compiled for one instruction set."""
    source = Path("build/kernels", f"{package.rpartition('.')[2]}_{level}.pyx")
    text = KERNELS_TEMPLATE.format(package=package)
    if not source.exists() or source.read_text() != text:  # a newer file would be rebuilt
        source.parent.mkdir(parents=True, exist_ok=True)
        source.write_text(text)
    return extension(f"{package}.kernels_{level}", [source.as_posix()])


extensions = [
    extension(".".join(source.with_suffix("").parts), [source.as_posix()])
    for source in sorted(CORE.rglob("*.pyx"))
]
extensions += [
    kernel_extension(".".join(table.parent.parts), level)
    for table in sorted(CORE.rglob("kernels.pxd"))
    for level in LEVELS
]

setup(
    ext_modules=[*extensions, extension(UTILITIES, [])],
    cmdclass={"build_ext": BuildCore},
)
