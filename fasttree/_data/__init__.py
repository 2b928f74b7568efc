"""Input validation: from any input to a ``Schema`` and arrays. All input is checked here, once.

Imports run one way: columns, inputs, parsing, targets and weights, validation, features, schema.
"""
