"""Objects to pickle, and a summary of what each does that an unpickled copy must reproduce.

The archives in tests/models/pickles were written by running this module under the release that
wrote each, so it may use only the public API that all of them have:

    cd tests && python -c "from helpers.pickle_cases import *; write_archive('NAME.zip')"

The archive of format 2 omits the last three columns of the table.
"""

import datetime as dt
import enum
import io
import json
import pickle
import re
import warnings
import zipfile

import numpy as np

import fasttree as ft

ROWS, NEW_ROWS = range(120), range(100, 124)
ESTIMATOR_NAMES = [n for n in ft.__all__ if re.fullmatch("(?!Imported).*(Classifier|Regressor)", n)]


class Grade(enum.Enum):
    """Labels that a model file cannot hold."""

    PASS, FAIL = 0, 1


class Subclass(ft.RandomForestRegressor):
    def __init__(self, size=2):
        super().__init__(size, max_depth=2, random_state=0)
        self.size, self._note = size, "mine"


class RestoresItself(ft.DecisionTreeRegressor):
    def __setstate__(self, state):
        vars(self).update(state)


def custom_loss(y, score):
    return score - y, np.ones_like(y)


def table(rows):
    """Every kind of column, from arithmetic that no library's version can change."""
    columns = {
        "number": [i * 37 % 101 / 10 for i in rows],
        "huge": [2**62 + i * 7 % 13 for i in rows],
        "flag": [i % 5 < 2 for i in rows],
        "word": [f"w{i * 3 % (4 if i < 120 else 5)}" for i in rows],
        "day": [dt.date(2024, 1, 1) + dt.timedelta(i * 11 % 29) for i in rows],
        "empty": [None for _ in rows],
        # Formats before 3 do not parse or pool these.
        "price": [f"{i * 13 % 31}.{i % 7}00,5 €" if i * 13 % 31 else "?" for i in rows],
        "placed": [f"{i * 5 % 28 + 1}/{i % 12 + 1}/2024" for i in rows],
        "firm": [f"firm {i if i % 3 else i % 2}" for i in rows],
    }
    return {
        name: [
            None if (i + 3 * k) % 17 == 0 else value for i, value in zip(rows, values, strict=True)
        ]
        for k, (name, values) in enumerate(columns.items())
    }


TRAINING_TABLE = table(ROWS)


def target(rows, labels=False):
    i = np.array(rows)
    y = (i * 37 % 101 > 50) * 1 + (i * 7 % 13 > 6) + (i * 3 % 4 == 1) + (i * 11 % 29 > 20)
    y = (y + (i * 13 % 31 > 15) + (i % 12 > 5) + (i % 3 > 0)) * 4 // 7
    return np.array(list("abcde"))[y] if labels else y


def fit(model):
    return model.fit(TRAINING_TABLE, target(ROWS, hasattr(model, "predict_proba")))


def small_model(name, **changes):
    """An unfitted model with every option that adds to its fitted state."""
    model = getattr(ft, name)()
    params = dict.fromkeys(["bootstrap", "oob_score", "oob_importance", "keep_targets"], True)
    params |= {"n_estimators": 3, "random_state": 0, "max_depth": 3}
    if name.startswith("Bagging"):
        params["estimator"] = small_model(name.replace("Bagging", "DecisionTree"))
    params = {key: params[key] for key in params.keys() & model.get_params()}
    return model.set_params(**params | changes)


def make_models():
    found = {name: fit(small_model(name)) for name in ESTIMATOR_NAMES}
    found["unfitted"] = [small_model(name) for name in ESTIMATOR_NAMES]
    for name, params in {
        "log link": {"loss": "poisson", "early_stopping": True, "monotonic_cst": {"number": 1}},
        "custom loss": {"loss": custom_loss},
        "target encoding": {"target_statistics": True, "categorical_features": ["huge"]},
    }.items():
        found[name] = fit(small_model("GradientBoostingRegressor", **params))
    grades = [Grade(i % 2) for i in target(ROWS)]
    found["enum labels"] = small_model("C45Classifier").fit(TRAINING_TABLE, grades)
    found["members"] = found["RandomForestClassifier"].estimators_
    found["subclass"] = fit(Subclass())
    if not hasattr(ft, "load_pickle"):  # later versions do not promise to open this one's pickle
        found["subclass with __setstate__"] = fit(RestoresItself(max_depth=2))
    found["added attribute"] = model = fit(small_model("ID3Classifier"))
    model.added = {"itself": model}
    return found


def make_objects():
    """Each object's name, and the object."""
    from sklearn.pipeline import Pipeline

    found, X = make_models(), TRAINING_TABLE
    tree, regressor = found["DecisionTreeClassifier"], found["DecisionTreeRegressor"]
    values, labels = target(ROWS), target(ROWS, labels=True)
    names = "C45Classifier", "AdaBoostClassifier", "RandomForestRegressor", "target encoding"
    report, numbers = ft.evaluate(tree, X, labels), {"number": X["number"], "flag": X["flag"]}
    plain = small_model("DecisionTreeRegressor").fit(numbers, values)
    return found | {
        "tree": tree.tree_,
        "rules": [tree.to_rules(), regressor.to_rules()[0]],
        "rule list": tree.simplify_rules(X, labels),
        "predictors": [ft.backend.Predictor.of(found[name]) for name in names],
        "pruning path": tree.cost_complexity_pruning_path(),
        "reports": [report, ft.evaluate(regressor, X, values), ft.describe(X)],
        "metrics": [report.confusion_matrix, report.roc_curves["b"]],
        "inspection": [
            ft.permutation_importance(tree, X, labels, n_repeats=2, random_state=0),
            ft.partial_dependence(regressor, X, "word"),
        ],
        "audits": [
            ft.audit.indirect_influence(plain.predict, numbers, values, levels=[0, 1]),
            ft.audit.extract_tree(plain.predict, numbers),
        ],
        "nested": {"pipeline": Pipeline([("model", tree)]), "tuple": (regressor, [tree])},
        "references": [ft.RandomForestClassifier, ft.metrics.rmse, ft.evaluate],
    }


def summarize(item):
    """JSON data. Using the object also fills its caches, which a pickle must then cope with."""
    name, X = type(item).__name__, table(NEW_ROWS)
    if isinstance(item, np.ndarray | np.generic):
        return summarize(item.tolist())
    if isinstance(item, float):  # NumPy's `exp` varies with the CPU in the last bits
        return f"{item:.11g}"
    if isinstance(item, str | int | None):
        return item
    if isinstance(item, dict):
        return [name, {str(key): summarize(value) for key, value in item.items()}]
    if isinstance(item, list | tuple):
        return [summarize(value) for value in item]
    if callable(item):
        return item.__name__
    if hasattr(item, "save") and hasattr(item, "fit"):
        return [name, _summarize_estimator(item, X) if item.__sklearn_is_fitted__() else repr(item)]
    if hasattr(item, "predict"):
        rules = list(item) if name == "RuleList" else None
        return summarize([name, item.predict(X), rules])
    attributes = RESULT_ATTRIBUTES.get(name)
    if attributes is None:
        return repr(item)
    return summarize([name, *(getattr(item, attribute) for attribute in attributes.split())])


RESULT_ATTRIBUTES = {
    "Tree": "arrays n_features n_values",
    "Rule": "conditions prediction support confidence impurity leaf",
    "ClassificationReport": "n_rows scores baseline majority per_class confusion_matrix roc_curves",
    "RegressionReport": "n_rows scores baseline n_zeros",
    "Description": "n_rows columns",
    "ColumnSummary": "name kind n_missing n_distinct mean counts",
    "ConfusionMatrix": "classes counts",
    "PermutationImportance": "features importances metric score",
    "PartialDependence": "features grids average n_rows",
    "IndirectInfluence": "influence scores levels baseline metric",
    "Extraction": "method n_queries queries exact fidelity",
}


def _summarize_estimator(model, X):
    methods = "predict", "predict_proba", "apply"
    attributes = (
        *("classes_", "feature_names_in_", "ignored_features_", "feature_importances_", "n_iter_"),
        *("oob_score_", "oob_prediction_", "oob_importances_", "ccp_alpha_", "validation_loss_"),
        *("estimator_weights_", "loss", "size", "_note"),
    )
    model.predict({name: column[0] for name, column in X.items()})
    found = {name: getattr(model, name)(X) for name in methods if hasattr(model, name)}
    found |= {name: getattr(model, name) for name in attributes if hasattr(model, name)}
    if getattr(model, "keep_targets", False):  # what that method gave when the pickles were kept
        found["predict_interval"] = model.predict_quantiles(X, [(1 - 0.9) / 2, 1 - (1 - 0.9) / 2])
    if hasattr(model, "added"):
        found["added"] = model.added["itself"] is model
    return summarize(found)


def dump_with_joblib(item, compress):
    import joblib

    joblib.dump(item, file := io.BytesIO(), compress)
    return file.getvalue()


def write_archive(path, omitted_columns=()):
    for name in omitted_columns:
        del TRAINING_TABLE[name]
    with warnings.catch_warnings(action="ignore"):
        objects = make_objects()
        expected = {name: summarize(item) for name, item in objects.items()}
    files = {f"{name}.pickle": pickle.dumps(item) for name, item in objects.items()}
    files["RandomForestRegressor.protocol-0"] = pickle.dumps(objects["RandomForestRegressor"], 0)
    files["nested.joblib"] = dump_with_joblib(objects["nested"], 0)
    files["target encoding.joblib-zlib"] = dump_with_joblib(objects["target encoding"], 3)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=9) as archive:
        for name, data in (files | {"expected.json": json.dumps(expected)}).items():
            archive.writestr(name, data)
