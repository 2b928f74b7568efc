"""Print hashes of fitted models and their outputs, one line for each case.

Two builds that print the same lines give the same bits. To check that a change alters no result:

    python tools/fingerprints.py > before.txt
    python tools/fingerprints.py --check before.txt

The cases use only the public API. Those of the group "portable" need only NumPy, and print the same
on every x86-64 CPU and with every version of NumPy.
"""

import argparse
import sys
import warnings
from pathlib import Path

from fingerprinting.cases import GROUPS
from fingerprinting.hashing import format_hashes


def select_cases(patterns):
    """Yield the name and function of each case whose name starts with one of the patterns."""
    for group, make_cases in GROUPS.items():
        if not patterns or any(pattern.partition("/")[0] == group for pattern in patterns):
            for name, run in make_cases():
                if not patterns or f"{group}/{name}".startswith(tuple(patterns)):
                    yield f"{group}/{name}", run


def describe_difference(found, expected):
    """The names of the outputs whose hashes differ."""
    if expected is None:
        return "not in the reference"
    differing = set(found.split()) ^ set(expected.split())
    return " ".join(sorted({item.partition("=")[0] for item in differing}))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "cases", nargs="*", help=f"a group, or group/start-of-name. Groups: {', '.join(GROUPS)}"
    )
    parser.add_argument("--check", type=Path, metavar="FILE", help="compare with an earlier output")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.cases if not any(select_cases([name]))]:
        parser.error(f"no case matches {', '.join(unknown)}")
    warnings.simplefilter("ignore")

    if arguments.check is None:
        for name, run in select_cases(arguments.cases):
            print(name, format_hashes(run()), flush=True)
        return 0

    reference = dict(line.split(" ", 1) for line in arguments.check.read_text().splitlines())
    n_cases = n_different = 0
    for name, run in select_cases(arguments.cases):
        try:
            difference = describe_difference(format_hashes(run()), reference.get(name))
        except Exception as error:
            difference = f"raised {error!r}"
        n_cases += 1
        if difference:
            n_different += 1
            print(f"{name}: {difference}", flush=True)
    print(f"{n_different} of {n_cases} cases differ.")
    return 1 if n_different else 0


if __name__ == "__main__":
    sys.exit(main())
