"""C4.5 and ID3: trees with multiway splits."""
