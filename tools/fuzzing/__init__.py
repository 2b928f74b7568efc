"""The cases of tools/fuzz.py."""
