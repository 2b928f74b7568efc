"""Turn fast paths off, for tests and benchmarks."""


def switches():
    """Whether each fast path is on, by name."""
    return fast_paths


def switch(str name, bint is_on):
    """Turn one on or off. Prediction engines that are already compiled do not change."""
    global fast_paths
    if name not in switches():
        raise KeyError(name)
    fast_paths = switches() | {name: is_on}


fast_paths = dict.fromkeys(switches(), True)
