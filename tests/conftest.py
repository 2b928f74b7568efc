"""Fixtures that run a test once for each estimator that fasttree exports."""

import os
from contextlib import contextmanager

import pytest

import fasttree as ft
from fasttree import _threads
from fasttree._core.base import fast_paths
from helpers.pickle_cases import ESTIMATOR_NAMES

ESTIMATORS = [getattr(ft, name) for name in ESTIMATOR_NAMES]
QUICK = {"random_state": 0, "n_estimators": 12}

# Other libraries' idle threads would spin, on the cores that other tests are using.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def more_threads_than_cores(monkeypatch):
    """A test that asks for eight threads gets them, on any machine."""
    monkeypatch.setattr(_threads, "max_threads", lambda: _threads.MAX_THREADS)


@pytest.fixture
def without_fast_path():
    """Turn a fast path off within a block: ``with without_fast_path("packed_sums"): ...``."""

    @contextmanager
    def switched_off(name):
        fast_paths.switch(name, False)
        try:
            yield
        finally:
            fast_paths.switch(name, True)

    return switched_off


@pytest.fixture(scope="module")
def one_openmp_thread():
    """Other libraries' threads spin while they wait, which is very slow on a busy machine."""
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "openmp"):
        yield


def one_of_each(classes):
    @pytest.fixture(params=classes, ids=lambda cls: cls.__name__)
    def unfitted(request):
        model = request.param()
        names = [name for name, value in model.get_params().items() if value != "auto"]
        return model.set_params(**{name: QUICK[name] for name in QUICK.keys() & names})

    return unfitted


estimator = one_of_each(ESTIMATORS)
classifier = one_of_each([cls for cls in ESTIMATORS if hasattr(cls, "predict_proba")])
regressor = one_of_each([cls for cls in ESTIMATORS if not hasattr(cls, "predict_proba")])

tree_model = one_of_each([cls for cls in ESTIMATORS if hasattr(cls, "to_sql")])

SINGLE_TREES = [cls for cls in ESTIMATORS if hasattr(cls, "to_text")]
single_tree = one_of_each(SINGLE_TREES)
tree_classifier = one_of_each([cls for cls in SINGLE_TREES if hasattr(cls, "predict_proba")])

ENSEMBLES = [cls for cls in ESTIMATORS if hasattr(cls, "estimator_")]
ensemble = one_of_each(ENSEMBLES)
bagged = one_of_each([cls for cls in ENSEMBLES if "bootstrap" in cls().get_params()])
