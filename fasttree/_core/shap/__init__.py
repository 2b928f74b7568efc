"""TreeSHAP."""
