"""Cross-compile the checkout for 64-bit ARM, and check under qemu that it gives the same bits.

For Debian on x86-64, with the packages gcc-aarch64-linux-gnu and qemu-user, micromamba and the
build requirements. Further arguments are passed to pytest, which then runs under qemu too.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import sysconfig

from sanitize import CACHE, mirror

TARGET = "aarch64-linux-gnu"
VERSION = sysconfig.get_python_version()  # this Python builds for the same version on ARM
COPY, PREFIX = CACHE / "aarch64", CACHE / f"aarch64-python{VERSION}"
PYTHON = "qemu-aarch64", "-L", f"/usr/{TARGET}", PREFIX / "bin/python"
PACKAGES = "numpy", "narwhals", "pytest-xdist", "pandas", "polars", "pyarrow", "scikit-learn"
# An addition, product or comparison of several lanes, such as "fadd v0.2d, ...".
NEON_INSTRUCTION = re.compile(r"\t(?:f?add|f?mul|f?cm\w+)\tv\d+\.(?:16b|8h|4s|2d)")


def install_python():
    create = "micromamba", "create", "--yes", "--quiet", "--channel", "conda-forge"
    subprocess.run(
        [*create, "--platform", "linux-aarch64", "--prefix", PREFIX, f"python={VERSION}"],
        check=True,
    )
    platforms = [f"--platform=manylinux{name}_aarch64" for name in ("_2_28", "2014")]
    install = sys.executable, "-m", "pip", "install", "--quiet", "--only-binary=:all:", *platforms
    target = PREFIX / f"lib/python{VERSION}/site-packages"
    subprocess.run([*install, "--target", target, *PACKAGES], check=True)


def build():
    environment = os.environ | {
        "CC": f"{TARGET}-gcc",
        "LDSHARED": f"{TARGET}-gcc -shared",
        "CPPFLAGS": f"-I{PREFIX}/include/python{VERSION}",
        "_PYTHON_HOST_PLATFORM": "linux-aarch64",
        "SETUPTOOLS_EXT_SUFFIX": ".so",
    }
    command = [sys.executable, "setup.py", "--quiet", "build_ext", "--inplace"]
    subprocess.run(command, cwd=COPY, env=environment, check=True)


def check_instructions():
    for library in sorted(COPY.glob("fasttree/_core/*/kernels_plain.so")):
        listing = subprocess.check_output([f"{TARGET}-objdump", "-d", library], text=True)
        if not (n := len(NEON_INSTRUCTION.findall(listing))):
            sys.exit(f"{library} has no vector instructions.")
        print(f"The kernels of {library.parent.name} have {n:,} vector operations.", flush=True)


def emulate(*arguments):
    environment = os.environ | {"PYTHONPATH": str(COPY)}
    if subprocess.run([*PYTHON, *arguments], cwd=COPY, env=environment).returncode:
        sys.exit("The check failed.")


def main():
    pytest_arguments = argparse.ArgumentParser(description=__doc__).parse_known_args()[1]
    for tool in f"{TARGET}-gcc", "qemu-aarch64", "micromamba":
        if not shutil.which(tool):
            sys.exit(f"This needs {tool}.")
    mirror(COPY)
    if not PREFIX.exists():
        install_python()
    build()
    check_instructions()
    emulate("tools/fingerprints.py", "portable", "--check", "tests/models/fingerprints.txt")
    if pytest_arguments:
        emulate("-m", "pytest", "--numprocesses=0", *pytest_arguments)


if __name__ == "__main__":
    main()
