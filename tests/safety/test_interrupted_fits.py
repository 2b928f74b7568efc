"""Ctrl-C while a refit stores its result leaves the old model or the new, never a mixture."""

import copy
import itertools
import sys

import numpy as np
import pandas as pd

from helpers.trees import estimates

X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"])
OLD, NEW = (X[["b"]], (X["b"] > 0) + 7), (X, np.digitize(X["a"], [-0.5, 0.5]))


def fit_until(model, n_lines):
    """Raise KeyboardInterrupt at this line, among those run from the first `_set_fitted` on."""
    lines, is_storing = itertools.count(), False

    def trace(frame, event, _):
        nonlocal is_storing
        is_storing |= frame.f_code.co_name == "_set_fitted"
        if is_storing and event == "line" and next(lines) == n_lines:
            raise KeyboardInterrupt
        return trace if "_estimators" in frame.f_code.co_filename else None

    earlier = sys.gettrace()
    sys.settrace(trace)
    try:
        model.fit(*NEW)
    except KeyboardInterrupt:
        return False
    finally:
        sys.settrace(earlier)
    return True


def state(model):
    known = getattr(model, "classes_", None), model.feature_names_in_, model.n_features_in_
    return repr(known), estimates(model, X).tobytes()


def test_an_interrupt_at_any_line_leaves_the_old_model_or_the_new(estimator):
    quick = {"n_estimators": 2, "n_passes": 1, "n_jobs": 1}
    estimator.set_params(**{k: v for k, v in quick.items() if k in estimator.get_params()})
    new, old = state(estimator.fit(*NEW)), state(estimator.fit(*OLD))
    found = set()
    for n_lines in itertools.count():
        model = copy.copy(estimator)
        if fit_until(model, n_lines):
            break
        found.add(state(model))
    assert n_lines > 10
    assert found <= {old, new}
