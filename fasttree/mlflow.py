"""Log and load models with MLflow, as model files that hold no pickle and no code."""

import tempfile
from pathlib import Path
from typing import Any

import mlflow

from ._estimators.base import BaseEstimator
from ._files.loading import load
from ._version import __version__

__all__ = ["load_model", "log_model"]


def log_model(model: BaseEstimator, name: str = "model", **options: Any) -> Any:
    """Log a fitted model to the active MLflow run, or to a new one.

    Parameters
    ----------
    model : fasttree estimator
    name : str, default="model"
        The name of the logged model.
    **options
        Passed to ``mlflow.pyfunc.log_model``, such as ``input_example`` or
        ``registered_model_name``.

    Returns
    -------
    mlflow.models.model.ModelInfo
        Its ``model_uri`` is for `load_model` and ``mlflow.pyfunc.load_model``.
    """
    if not isinstance(model, BaseEstimator):
        raise TypeError(
            f"model must be a fasttree estimator, not a {type(model).__name__}; "
            "log a pipeline with mlflow.sklearn.log_model"
        )
    if not options.keys() & {"pip_requirements", "conda_env"}:
        extra = options.pop("extra_pip_requirements", None) or []
        extra = [f"-r {extra}"] if isinstance(extra, str) else extra
        options["pip_requirements"] = [f"fasttree=={__version__}", "pandas", *extra]
    if "signature" not in options:
        options["signature"] = _infer_signature(model, options.get("input_example"))
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.ftree"))
        return mlflow.pyfunc.log_model(
            name=name, loader_module=__name__, data_path=str(path), **options
        )


def load_model(model_uri: str) -> Any:
    """Load the estimator that `log_model` logged. Only its model file is read.

    Parameters
    ----------
    model_uri : str
        Any location that MLflow accepts, such as ``"models:/churn/3"``.

    Returns
    -------
    fasttree estimator
    """
    folder = Path(mlflow.artifacts.download_artifacts(model_uri))
    return load(folder / "data" / "model.ftree")


def _infer_signature(model: Any, example: Any) -> Any:
    """MLflow drops any parameter of a request that the signature does not list."""
    params = {"probabilities": False} if hasattr(model, "predict_proba") else None
    if example is None:
        return params and mlflow.models.infer_signature(params=params)
    return mlflow.models.infer_signature(example, model.predict(example), params)


class _Pyfunc:
    """The interface that ``mlflow.pyfunc`` and MLflow's servers call."""

    def __init__(self, model: Any) -> None:
        self._model = model

    def get_raw_model(self) -> Any:
        return self._model

    def predict(self, X: Any, params: dict[str, Any] | None = None) -> Any:
        wants_probabilities = (params or {}).get("probabilities")
        return self._model.predict_proba(X) if wants_probabilities else self._model.predict(X)


def _load_pyfunc(path: str) -> _Pyfunc:
    """MLflow calls this by name, so it must stay in this module."""
    return _Pyfunc(load(path))
