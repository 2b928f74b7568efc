"""The cases, in groups. A case is a name, and a function that returns outputs by name."""

import copy
from functools import partial

import numpy as np

import fasttree as ft

from .hashing import export_outputs, fit_outputs, model_outputs, rule_outputs
from .tables import FORMS, head, make_dataset

GROUPS = {}
# "repeated" and "ordered" differ from "frame" only where rows are held out or sampled.
LAYOUTS = [form for form in FORMS if form not in ("repeated", "ordered")]
CLASS_CRITERIA = "gini", "entropy", "misclassification", "gain_ratio"
REGRESSION_CRITERIA = {"squared_error": "real", "poisson": "counts", "absolute_error": "real"}
REGRESSION_LOSSES = {
    **dict.fromkeys(["squared_error", "absolute_error", "huber", "quantile"], "real"),
    **{"poisson": "counts", "gamma": "positive", "tweedie": "counts"},
}
MONOTONIC = {"c": 1, "a": -1}


def group(make_cases):
    GROUPS[make_cases.__name__] = make_cases
    return make_cases


def make_model(family, task, **params):
    """The family's classifier or regressor, whichever suits the task."""
    model = getattr(ft, family + ("Classifier" if isinstance(task, int) else "Regressor"))()
    if "random_state" in model.get_params():
        model.set_params(random_state=0)
    return model.set_params(**{"n_jobs": 1, **params})


def fit(family, task, form, n_rows=1500, weighted=False, grouped=False, **params):
    """A fitted model, and new rows of the same form."""
    data = make_dataset(form, n_rows)
    extra = {"groups": np.arange(n_rows) * 7 % 90} if grouped else {}
    model = make_model(family, task, **params)
    model.fit(data.X, data.target(task), data.weights() if weighted else None, **extra)
    return model, make_dataset(form, 700 if n_rows < 10_000 else 6000, seed=1).X


def case(*args, outputs=model_outputs, **options):
    """The case that passes these arguments to `fit`, and is named after them."""
    named = (f"{key}:{getattr(value, '__name__', value)}" for key, value in options.items())
    name = ",".join([*map(str, args), *named])
    return "".join(name.split()), lambda: outputs(*fit(*args, **options))


def each_family(n_estimators=4):
    """A family, a task and parameters, for every estimator that is made of trees."""
    yield from [("C45", 3, {}), ("ID3", 3, {})]
    for task in (3, "real"):
        yield "DecisionTree", task, {}
        yield "LookaheadTree", task, {"max_depth": 3}
        for family in ("RandomForest", "ExtraTrees", "Bagging", "AdaBoost", "GradientBoosting"):
            yield family, task, {"n_estimators": n_estimators}


@group
def portable():
    for family, task, params in each_family():
        if family != "AdaBoost":  # its weights come from NumPy's logarithm, which varies by CPU
            yield case(family, task, "mixed", outputs=_trees_and_predictions, **params)
    for params in [{"criterion": "entropy"}, {"ccp_alpha": "cv"}]:
        yield case("DecisionTree", 2, "missing", outputs=_trees_and_predictions, **params)
    for name in "GradientBoostingRanker", "GradientBoostingSurvival", "IsolationForest":
        yield name, partial(_fit_other_task, name)


def _fit_other_task(name):
    data, model = make_dataset("missing", 1500), getattr(ft, name)(n_estimators=12, random_state=0)
    y, options = data.target("real"), {}
    if name.endswith("Ranker"):
        y, options = y.argsort().argsort() // 400, {"groups": np.arange(1500) % 40}
    elif name.endswith("Survival"):
        y = {"time": abs(y), "event": np.arange(1500) % 3 > 0}
    outputs = _trees_and_predictions(model.fit(data.X, y, **options), data.X)
    return outputs | {"few": ft.backend.Predictor.of(model).predict(head(data.X, 3))}


def _trees_and_predictions(model, X):
    predictor = ft.backend.Predictor.of(model)
    return {"trees": predictor.trees, "predict": predictor.predict(X)}


@group
def cart():
    for form in LAYOUTS:
        for task in (2, 5, "real"):
            yield case("DecisionTree", task, form)
        yield case("DecisionTree", 3, form, weighted=True, splitter="random")
    for form in ("missing", "frame", "csc"):
        for weighted in (False, True):
            tree = partial(case, "DecisionTree", weighted=weighted, outputs=fit_outputs)
            for criterion in CLASS_CRITERIA:
                yield tree(2, form, criterion=criterion)
                yield tree(12, form, criterion=criterion)
            for criterion, task in REGRESSION_CRITERIA.items():
                yield tree(task, form, criterion=criterion)
                yield tree(task, form, criterion=criterion, splitter="random")
            yield tree("outputs", form)
            yield tree(200, form)
    for task in (2, "real"):
        for params in [
            {"max_leaf_nodes": 40},
            {"max_depth": 5, "min_samples_leaf": 9, "min_samples_split": 30},
            {"min_weight_fraction_leaf": 0.02, "min_impurity_decrease": 0.001, "weighted": True},
            {"max_features": 3},
            {"monotonic_cst": MONOTONIC},
            {"monotonic_cst": MONOTONIC, "splitter": "random"},
        ]:
            yield case("DecisionTree", task, "frame", **params)
    yield case("DecisionTree", 3, "integers", class_weight="balanced", categorical_features=[1, 2])


@group
def lookahead():
    for form in LAYOUTS:
        yield case("LookaheadTree", 3, form, max_leaf_nodes=10)
    for task in (2, "real", "outputs"):
        yield case("LookaheadTree", task, "frame", weighted=True, min_samples_leaf=5)
    yield case("LookaheadTree", 5, "missing", criterion="misclassification", max_depth=4)
    yield case("LookaheadTree", 2, "dense", n_rows=90_000, max_depth=3, n_jobs=2)


@group
def multiway():
    for form in LAYOUTS:
        yield case("C45", 3, form)
        yield case("ID3", 3, form)
    for form in ("missing", "frame"):
        yield case("C45", 2, form, weighted=True, subtree_raising=False, min_samples_leaf=5)
        yield case("C45", 12, form, pruning=None, threshold_criterion="gain_ratio")
        yield case("C45", 3, form, pruning="reduced_error")
        yield case("ID3", 3, form, grouping=True)
        yield case("ID3", 2, form, grouping=True, weighted=True, min_weight_fraction_leaf=0.01)


@group
def pruning():
    for form in ("mixed", "repeated", "ordered"):
        yield case("DecisionTree", 3, form, ccp_alpha="cv", n_folds=4)
        yield case("DecisionTree", "real", form, ccp_alpha="cv_1se", n_folds=4, weighted=True)
    yield case("DecisionTree", 2, "frame", ccp_alpha="cv", n_folds=3, grouped=True)
    yield case("DecisionTree", "real", "csr", ccp_alpha=0.05)
    for family, task in [("DecisionTree", 3), ("DecisionTree", "real"), ("C45", 3), ("ID3", 3)]:
        for form in ("missing", "frame"):
            yield f"methods,{family},{task},{form}", partial(_prune, family, task, form)


def _prune(family, task, form):
    model, X = fit(family, task, form)
    new = make_dataset(form, 700, seed=1)
    rows = X, new.target(task), new.weights()
    paths = model.cost_complexity_pruning_path(), model.cost_complexity_pruning_path(*rows)
    child = int(model.tree_.first_child[0])
    pruned = {
        "cost_complexity": model.prune_cost_complexity(paths[0].ccp_alphas[-6:][0]),
        "reduced_error": model.prune_reduced_error(*rows),
        "merge": model.merge_leaves(),
        "collapse": model.collapse([child]),
        "graft": model.graft(child, model, child + 1),
    }
    if isinstance(task, int):
        pruned["error_based"] = model.prune_error_based(*rows)
        pruned["error_based_no_rows"] = model.prune_error_based(subtree_raising=False)
    outputs = {name: fit_outputs(each, X) for name, each in pruned.items()}
    return outputs | {"paths": [(path.ccp_alphas, path.impurities) for path in paths]}


@group
def forests():
    for family in ("RandomForest", "ExtraTrees"):
        forest = partial(case, family, n_estimators=4)
        for form in LAYOUTS:
            yield forest(2, form)
            yield forest("real", form, max_features=0.4, outputs=fit_outputs)
            yield forest(12, form, weighted=True, criterion="entropy", outputs=fit_outputs)
        for criterion, task in REGRESSION_CRITERIA.items():
            yield forest(task, "mixed", criterion=criterion, weighted=True, keep_targets=True)
        oob = {"bootstrap": True, "oob_score": True, "oob_importance": True}
        yield forest(3, "frame", class_weight="balanced_subsample", **oob)
        yield forest("real", "repeated", max_samples=0.6, **oob)
        yield forest(2, "mixed", grouped=True, class_weight="balanced", **oob)
        yield forest("outputs", "missing", max_leaf_nodes=30, ccp_alpha=0.01)
        yield forest("real", "frame", monotonic_cst=MONOTONIC)
        yield f"warm_start,{family}", partial(_warm_start, family, "real")


def _warm_start(family, task):
    model, X = fit(family, task, "frame", n_estimators=3, warm_start=True)
    data = make_dataset("frame", 1500)
    model = copy.deepcopy(model).set_params(n_estimators=6).fit(data.X, data.target(task))
    return model_outputs(model, X)


@group
def ensembles():
    for form in ("dense", "csr", "frame"):
        for task in (2, 5, "real"):
            yield case("Bagging", task, form, n_estimators=3, max_features=0.7, oob_score=True)
            yield case("AdaBoost", task, form, n_estimators=8, weighted=form == "frame")
    for family in ("Bagging", "AdaBoost"):
        for member in (ft.C45Classifier(), ft.ID3Classifier(max_depth=2)):
            yield case(family, 3, "mixed", n_estimators=3, estimator=member)
    for loss in ("square", "exponential"):
        yield case("AdaBoost", "real", "missing", n_estimators=6, loss=loss, learning_rate=0.5)
    yield case("Bagging", "outputs", "mixed", bootstrap_features=True, max_samples=0.3)
    yield "warm_start,Bagging", partial(_warm_start, "Bagging", 3)


def pseudo_huber(y, score):
    scale = np.sqrt(1 + (score - y) ** 2)
    return (score - y) / scale, 1 / scale


def squared_hinge(y, score):
    sign = 2.0 * y - 1
    return -sign * np.maximum(1 - sign * score, 0), np.ones(len(y))


@group
def boosting():
    plain = partial(case, "GradientBoosting", n_estimators=8)
    for form in LAYOUTS:
        for task in (2, 4, "real"):
            yield plain(task, form)
    for loss, task in [*REGRESSION_LOSSES.items(), (pseudo_huber, "real"), (squared_hinge, 2)]:
        yield plain(task, "missing", loss=loss)
        yield plain(task, "frame", loss=loss, weighted=True, early_stopping=True)
    for task in (2, "real"):
        for params in [
            {"monotonic_cst": MONOTONIC},
            {"subsample": 0.6, "max_features": 0.5, "max_thresholds": 8, "max_bins": 40},
            {"l1_regularization": 2.0, "l2_regularization": 5.0, "min_split_gain": 1.0},
            {"max_depth": 9, "min_samples_leaf": 1},
            {"target_statistics": True, "min_samples_statistic": 1, "grouped": True},
            {"validation": "blocks"},
            {"validation": "last"},
        ]:
            yield plain(task, "frame", **params)
        yield f"warm_start,{task}", partial(_warm_start, "GradientBoosting", task)
        yield f"validation_rows,{task}", partial(_given_validation, task, False)
        yield f"splitter,{task}", partial(_given_validation, task, True)
    yield plain(40, "frame", n_estimators=2, class_weight="balanced")


def _given_validation(task, as_splits):
    data, held = make_dataset("frame", 1500), make_dataset("frame", 700, seed=1)
    model = make_model("GradientBoosting", task, learning_rate=0.5, n_iter_no_change=3)
    if as_splits:
        rows = np.arange(1500)
        model.set_params(validation=[(rows[:n], rows[n : n + 300]) for n in (900, 1200)])
        model.fit(data.X, data.target(task))
    else:
        extra = {"X_val": held.X, "y_val": held.target(task), "sample_weight_val": held.weights()}
        model.fit(data.X, data.target(task), **extra)
    return model_outputs(model, held.X)


@group
def auto_boosting():
    for task in (2, "real"):
        yield case("GradientBoosting", task, "mixed", 300)
        yield case("GradientBoosting", task, "frame", 1100, outputs=fit_outputs)
    quick = partial(case, "GradientBoosting", learning_rate=0.6, n_iter_no_change=3)
    for form in ("csr", "frame", "repeated", "ordered"):
        for task in (2, 3, "real"):
            yield quick(task, form)
    for loss, task in [*REGRESSION_LOSSES.items(), (pseudo_huber, "real")]:
        yield quick(task, "frame", loss=loss, weighted=True, outputs=fit_outputs)
    yield quick("counts", "mixed", loss="absolute_error")
    yield quick(2, "frame", grouped=True)


@group
def large():
    """Tables that are large enough for threads to share a node, and for the bounded scan."""
    for n_jobs in (1, 2):
        big = partial(case, n_rows=24_000, n_jobs=n_jobs, outputs=fit_outputs)
        for form in ("float32", "integers", "frame", "csr"):
            yield big("DecisionTree", 2, form, max_depth=12)
            yield big("RandomForest", "real", form, n_estimators=2, max_features=0.3)
            yield big("ExtraTrees", 3, form, n_estimators=2)
            yield big("GradientBoosting", 2, form, n_estimators=12, subsample=0.8)
        yield big("DecisionTree", "real", "missing", weighted=True, max_leaf_nodes=300)
        yield big("RandomForest", 5, "missing", n_estimators=2)
        yield big("C45", 3, "missing", max_depth=7)
        yield big("ID3", 3, "mixed")
        yield big("AdaBoost", 2, "dense", n_estimators=4)
        yield big("GradientBoosting", "real", "dense", n_rows=140_000, n_estimators=4, loss="huber")
    yield big("DecisionTree", "real", "dense", n_rows=140_000, max_depth=4)


@group
def cpu():
    """A case for each family of SIMD kernels, at each level that this CPU has."""
    try:
        from fasttree._core.base import cpu_dispatch as dispatch
    except ImportError:
        from fasttree._core.base import cpu_dispatch as dispatch

    def at_level(level, run):
        dispatch.use(level)
        try:
            return run()
        finally:
            dispatch.use(dispatch.LEVELS[-1])

    for level in dispatch.LEVELS:
        for name, run in [
            case("DecisionTree", 2, "dense", criterion="entropy"),
            case("RandomForest", "real", "missing", n_estimators=3),
            case("RandomForest", 5, "integers", n_estimators=3),
            case("ExtraTrees", 3, "float32", n_estimators=3),
            case("GradientBoosting", 3, "frame", n_estimators=5),
            case("GradientBoosting", "counts", "dense", n_estimators=5, loss="poisson"),
            case("RecallTree", 60, "float32", n_passes=1),
        ]:
            yield f"{level},{name}", partial(at_level, level, run)


@group
def exports():
    for family, task, params in each_family(n_estimators=2):
        for form in ("missing", "frame"):
            yield case(family, task, form, 600, outputs=export_outputs, **params)
    export = partial(case, n_rows=600, outputs=export_outputs)
    yield export("DecisionTree", "outputs", "mixed", max_depth=4)
    yield export("DecisionTree", 2, "huge_integers", max_depth=4)
    yield export("GradientBoosting", 2, "frame", n_estimators=3, target_statistics=True)
    yield export("GradientBoosting", "counts", "float32", n_estimators=3, loss="poisson")


@group
def rules():
    for family in ("DecisionTree", "C45", "ID3"):
        for form in ("missing", "frame"):
            yield f"{family},{form}", partial(_simplify, family, form)


def _simplify(family, form):
    model, X = fit(family, 3, form, 600)
    data = make_dataset(form, 600)
    found = model.simplify_rules(
        data.X, data.target(3), data.weights() if form == "frame" else None
    )
    return {"rules": rule_outputs(found), "predict": [found.apply(X), found.predict(X)]}


@group
def recall():
    for form in ("float32", "missing", "csr", "frame"):
        yield case("RecallTree", 100, form, n_passes=2, max_candidates=8)
    yield case("RecallTree", 6, "mixed", weighted=True, class_weight="balanced")
    yield case("RecallTree", 300, "dense", 6000, n_passes=1, n_jobs=2, n_probes=4)
    yield "partial_fit", _stream


def _stream():
    model = make_model("RecallTree", 80, max_candidates=8)
    for seed in range(3):
        data = make_dataset("frame", 700, seed)
        model = copy.deepcopy(model).partial_fit(data.X, data.target(80), np.arange(80))
    return model_outputs(model, data.X)


@group
def backend():
    for form in ("missing", "csr", "frame"):
        yield form, partial(_use_backend, form)


def _use_backend(form):
    data, X = make_dataset(form, 1500), make_dataset(form, 700, seed=1).X
    table, y, weights = ft.backend.Table(data.X), data.signal, data.weights()
    grown = [
        table.grow(ft.DecisionTreeRegressor(max_depth=6), y, weights),
        table.grow(ft.DecisionTreeRegressor(splitter="random", random_state=0), y, features=[0, 2]),
        table.grow_from_gradients(-y),
        table.grow_from_gradients(-y, weights + 1, weights, subsample=0.7, random_state=1),
    ]
    grown.append(ft.backend.with_values(grown[0], grown[0].value * 2))
    classifiers = [table.grow(m, data.target(3)) for m in (ft.C45Classifier(), ft.ID3Classifier())]
    predictors = [
        ft.backend.Predictor(grown, table),
        ft.backend.Predictor(grown[2:4], table, average=False),
        ft.backend.Predictor(classifiers, table, votes=[1.0, 2.5]),
    ]
    return {
        "trees": grown + classifiers,
        "predict": [(p.predict(X), p.predict(head(X, 1)), p.apply(X)) for p in predictors],
        "array": predictors[0].to_array(X),
    }


@group
def evaluation():
    for task in (3, "real"):
        yield f"reports,{task}", partial(_evaluate, task)
        yield f"audits,{task}", partial(_audit, task)
    for form in ("frame", "repeated", "ordered"):
        yield f"folds,{form}", partial(_split, form)


def _evaluate(task):
    model, X = fit("RandomForest", task, "mixed", n_estimators=3)
    y = make_dataset("mixed", 700, seed=1).target(task)
    shuffled = ft.permutation_importance(model, X, y, n_repeats=2, random_state=0)
    return {
        "score": model.score(X, y),
        "report": str(ft.evaluate(model, X, y)),
        "permutation": shuffled.importances,
        "dependence": [ft.partial_dependence(model, X, f).average for f in ("a", ["town", "c"])],
    }


def _audit(task):
    model, X = fit("DecisionTree", task, "mixed", max_depth=4)
    y = make_dataset("mixed", 700, seed=1).target(task)
    influence = ft.audit.indirect_influence(model.predict, X, y, features=["town", "a"])
    copies = [ft.audit.extract_tree(model.predict, X, max_queries=n) for n in (None, 1500)]
    return {
        "influence": [dict(influence.influence), dict(influence.scores), influence.baseline],
        "extraction": [(c.model.tree_, c.method, c.n_queries, c.fidelity) for c in copies],
    }


def _split(form):
    data = make_dataset(form, 1500)
    y, groups = data.target(3), np.arange(1500) % 70
    return {
        "describe": str(ft.describe(data.X)),
        "folds": list(ft.folds(y, X=data.X, random_state=0)),
        "grouped": list(ft.folds(data.signal, groups=groups, random_state=0)),
        "split": ft.train_test_split(data.X, y, np.arange(1500), random_state=0)[2:],
    }


@group
def distributed():
    def on_dask(*args, **options):
        return case(*args, **options)[0], partial(_fit_on_dask, *args, **options)

    for task in (3, "real"):
        yield on_dask("DecisionTree", task, "frame", 1500, weighted=True)
        yield on_dask("RandomForest", task, "frame", 1500, n_estimators=3)
        yield on_dask("GradientBoosting", task, "missing", 1500, n_estimators=5)
    quick = {"learning_rate": 1.0, "n_iter_no_change": 1}
    for form, task in [("frame", 2), ("repeated", "real"), ("ordered", 3)]:
        yield on_dask("GradientBoosting", task, form, 1500, **quick)
    yield on_dask(
        "GradientBoosting", "counts", "frame", 1500, loss="poisson", grouped=True, **quick
    )
    # These are too large for one worker, so they are fitted in passes over the partitions.
    yield on_dask("DecisionTree", 3, "missing", 700_000, max_depth=4, weighted=True)
    yield on_dask("RandomForest", "real", "frame", 140_000, n_estimators=20, max_depth=4)
    yield on_dask("GradientBoosting", 100, "frame", 20_000, n_estimators=1, max_depth=2)
    stumps = {"max_leaf_nodes": 3, "min_split_gain": 3000.0, "validation": "random", **quick}
    yield on_dask("GradientBoosting", "counts", "wide", 51_000, loss="poisson", **stumps)


def _fit_on_dask(family, task, form, n_rows, weighted=False, grouped=False, **params):
    import dask
    import dask.dataframe as dd
    import pandas as pd

    data = make_dataset(form, n_rows)
    frame, extra = pd.DataFrame(data.X).rename(columns=str).assign(y=data.target(task)), {}
    if weighted:
        frame["weight"], extra["sample_weight"] = data.weights(), "weight"
    if grouped:
        frame["group"], extra["groups"] = np.arange(n_rows) * 7 % 90, "group"
    with dask.config.set(scheduler="synchronous"):
        model = make_model(family, task, **params)
        model = ft.distributed.fit(model, dd.from_pandas(frame, npartitions=3), "y", **extra)
        predicted = ft.distributed.predict(model, dd.from_pandas(frame[:200], npartitions=2))
        return fit_outputs(model, frame[:700]) | {"lazy": predicted.compute().to_numpy()}
