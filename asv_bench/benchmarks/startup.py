"""Importing the package in a fresh interpreter."""


def timeraw_import():
    return "import fasttree", "import numpy"  # NumPy's own import is set-up, and not timed
