"""Fits give the same bits as when tests/models/fingerprints.txt was written.

After a change that is meant to alter fitted trees, write that file again:

    python tools/fingerprints.py portable > tests/models/fingerprints.txt
"""

import platform
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"),
    reason="the bits are checked only on Linux for x86-64",
)
def test_fits_have_the_recorded_bits():
    reference = ROOT / "tests/models/fingerprints.txt"
    command = [sys.executable, ROOT / "tools/fingerprints.py", "portable", "--check", reference]
    result = subprocess.run(command, capture_output=True, text=True, timeout=600)
    n_cases = len(reference.read_text().splitlines())
    assert result.stdout == f"0 of {n_cases} cases differ.\n", result.stderr
