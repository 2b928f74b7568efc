"""The inputs, cases and hashing of tools/fingerprints.py."""
