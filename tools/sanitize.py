"""Run tests on a build that checks every access: sanitize.py {address,thread} [pytest arguments]

Needs Linux, GCC and the build requirements. The build lives in a copy of the checkout, which is
kept so that the next run compiles only what has changed.
"""

import argparse
import filecmp
import os
import shutil
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "fasttree"

SANITIZERS = {"address": "address,undefined,float-cast-overflow", "thread": "thread"}
RUNTIMES = {"address": "libasan.so", "thread": "libtsan.so"}

# Under a sanitizer Spark does not start, and Dask's workers exceed their memory limit.
# test_distributed.py runs the same kernels.
ENGINE_TESTS = "tests/distributed/test_dask.py", "tests/distributed/test_spark.py"

# Beside AddressSanitizer, GCC's UBSan ignores `log_path`, and pytest would swallow its reports.
REDIRECT_UBSAN = """\
import ctypes
ctypes.CDLL("libubsan.so.1").__sanitizer_set_report_path({path!r})
"""


def output_of(*command):
    return subprocess.check_output(command, cwd=CHECKOUT, text=True).splitlines()


def mirror(copy):
    """Copy the checkout's changed files only, since the build compares modification times."""
    names = output_of("git", "ls-files", "--cached", "--others", "--exclude-standard")
    names = {name for name in names if (CHECKOUT / name).is_file()}
    listing = copy / "copied.txt"
    if listing.exists():
        for name in set(listing.read_text().splitlines()) - names:
            (copy / name).unlink(missing_ok=True)
    for name in names:
        source, target = CHECKOUT / name, copy / name
        if not (target.exists() and filecmp.cmp(source, target)):
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, target)
    listing.write_text("\n".join(names))


def build(copy, kind):
    environment = os.environ | {"FASTTREE_SANITIZERS": SANITIZERS[kind]}
    command = [sys.executable, "setup.py", "--quiet", "build_ext", "--inplace"]
    subprocess.run(command, cwd=copy, env=environment, check=True)


def run_tests(copy, kind, arguments, reports):
    # Reports go to files, which neither pytest nor a test of a subprocess can swallow.
    options = f"halt_on_error=0 allocator_may_return_null=1 log_path={reports / kind}"
    if kind == "address":
        (copy / "sitecustomize.py").write_text(
            REDIRECT_UBSAN.format(path=bytes(reports / "undefined"))
        )
    # Python is not linked to C++, whose exceptions the runtime has to find as it starts.
    libraries = [RUNTIMES[kind], "libstdc++.so"]
    environment = os.environ | {
        "LD_PRELOAD": " ".join(output_of("gcc", f"-print-file-name={n}")[0] for n in libraries),
        "ASAN_OPTIONS": f"{options} detect_leaks=0",  # Python frees little as it exits
        "UBSAN_OPTIONS": f"{options} print_stacktrace=1",
        # A thread may still be exiting at a fork, and jemalloc takes more locks than TSan can list.
        "TSAN_OPTIONS": f"{options} die_after_fork=0 detect_deadlocks=0",
        "_RJEM_MALLOC_CONF": "background_thread:false",  # Polars starts one behind TSan's back
        "PYTHONPATH": str(copy),
    }
    ignored = [f"--ignore={path}" for path in ENGINE_TESTS]
    command = [sys.executable, "-m", "pytest", *ignored, *arguments]
    return subprocess.run(command, cwd=copy, env=environment).returncode


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=SANITIZERS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="passed to pytest")
    options = parser.parse_args()

    copy = CACHE / options.kind
    mirror(copy)
    build(copy, options.kind)
    reports = copy / "reports"
    shutil.rmtree(reports, ignore_errors=True)
    reports.mkdir()
    status = run_tests(copy, options.kind, options.arguments, reports)
    found = [path.read_text() for path in sorted(reports.iterdir())]
    print(*found, f"Files of sanitizers' reports: {len(found)}", sep="\n")
    return status or int(bool(found))


if __name__ == "__main__":
    sys.exit(main())
