"""From any input to a ``Schema`` and arrays. All input is checked here, once."""
