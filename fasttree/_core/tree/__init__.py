"""A fitted tree's arrays, as Cython reads them."""
