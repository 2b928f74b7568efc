"""Input matrices, and their encoding and binning."""
