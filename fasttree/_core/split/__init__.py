"""Exact split finding for one node: criteria, scans and the splitter."""
