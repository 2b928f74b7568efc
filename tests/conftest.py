"""Fixtures that run a test once for each estimator that fasttree exports."""

import pytest

import fasttree as ft

ESTIMATORS = [cls for name in ft.__all__ if hasattr(cls := getattr(ft, name), "fit")]


def one_of_each(classes):
    @pytest.fixture(params=classes, ids=lambda cls: cls.__name__)
    def unfitted(request):
        model = request.param()
        return model.set_params(random_state=0) if "random_state" in model.get_params() else model

    return unfitted


estimator = one_of_each(ESTIMATORS)
classifier = one_of_each([cls for cls in ESTIMATORS if hasattr(cls, "predict_proba")])
regressor = one_of_each([cls for cls in ESTIMATORS if not hasattr(cls, "predict_proba")])
