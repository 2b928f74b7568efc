"""The names that LightGBM, XGBoost and CatBoost give their parameters, and ours for each.

They are only for error messages. A test checks docs/guide/lightgbm-and-xgboost.md against them.
"""

from typing import NamedTuple


class Alias(NamedTuple):
    """What to use in place of another library's parameter."""

    ours: str | None  # a parameter of gradient boosting or of its `fit`; None if there is none
    note: str = ""  # how the meaning differs, or what to do instead


_PER_SPLIT = "Write 1.0 for all columns: an integer is a count."

# Each key lists names, separated by spaces.
_ALIASES = {
    "objective objective_type application app loss_function obj": Alias(
        "loss", "Its values have scikit-learn's names, such as 'squared_error' and 'log_loss'."
    ),
    "num_iterations num_iteration n_iter num_tree num_trees num_round num_rounds nrounds "
    "num_boost_round iterations max_iter": Alias("n_estimators"),
    "eta shrinkage_rate": Alias("learning_rate"),
    "num_leaves num_leaf max_leaves max_leaf": Alias("max_leaf_nodes"),
    "depth": Alias("max_depth", "Trees grow leaf by leaf, and are not symmetric."),
    "min_data_in_leaf min_data_per_leaf min_data min_child_samples": Alias("min_samples_leaf"),
    "min_child_weight min_sum_hessian_in_leaf min_sum_hessian_per_leaf min_sum_hessian "
    "min_hessian": Alias("min_samples_leaf", "It counts rows, and is not a sum of hessians."),
    "reg_alpha lambda_l1 alpha": Alias("l1_regularization"),
    "reg_lambda lambda_l2 lambda l2_leaf_reg": Alias("l2_regularization"),
    "min_gain_to_split gamma min_split_loss": Alias("min_split_gain"),
    "bagging_fraction sub_row bagging": Alias("subsample"),
    "bagging_freq subsample_freq": Alias(None, "subsample draws new rows for every round."),
    "feature_fraction_bynode sub_feature_bynode colsample_bynode": Alias(
        "max_features", _PER_SPLIT
    ),
    "feature_fraction sub_feature colsample_bytree colsample_bylevel rsm": Alias(
        "max_features", f"It draws columns for each split, not for each tree or level. {_PER_SPLIT}"
    ),
    "max_bin border_count": Alias("max_bins", "There are at most 255 bins."),
    "extra_trees extra_tree": Alias(
        "max_thresholds", "It is the number of thresholds to try, from a random start."
    ),
    "monotone_constraints monotone_constraint mc": Alias(
        "monotonic_cst", "It takes a list or a dict, not a string."
    ),
    "interaction_constraints": Alias(
        "interaction_cst", "Columns that are not listed form one more set."
    ),
    "tweedie_variance_power": Alias("tweedie_power"),
    "quantile_alpha": Alias("alpha"),
    "huber_slope": Alias("alpha", "It is the quantile of the errors that Huber's delta is set to."),
    "scale_pos_weight": Alias("class_weight", "It takes a dict, such as {0: 1, 1: 10}."),
    "class_weights": Alias("class_weight", "It takes a dict from class to weight."),
    "is_unbalance unbalance unbalanced_sets auto_class_weights": Alias(
        "class_weight", "Set it to 'balanced'."
    ),
    "early_stopping_rounds early_stopping_round od_wait": Alias("n_iter_no_change"),
    "early_stopping_min_delta": Alias("tol"),
    "use_best_model": Alias("early_stopping"),
    "eval_fraction": Alias("validation_fraction"),
    "metric metrics metric_types eval_metric feval custom_metric": Alias(
        "scoring", "It takes a name in fasttree.metrics, such as 'roc_auc', or a function."
    ),
    "categorical_feature cat_feature categorical_column cat_column cat_features": Alias(
        "categorical_features", "Text and categorical columns need not be listed."
    ),
    "seed random_seed bagging_seed feature_fraction_seed data_random_seed": Alias("random_state"),
    "num_threads num_thread nthread nthreads thread_count": Alias("n_jobs"),
    "verbosity silent logging_level verbose_eval": Alias(
        "verbose", "It shows a progress bar; the default prints nothing."
    ),
    "init_model xgb_model": Alias("warm_start", "It continues the same estimator."),
    "eval_set valid_sets evals eval_X": Alias("X_val", "The targets go in y_val."),
    "eval_y": Alias("y_val"),
    "eval_sample_weight sample_weight_eval_set": Alias("sample_weight_val"),
    "init_score base_margin baseline": Alias("offset", "Predictions need it too."),
    "eval_init_score base_margin_eval_set": Alias("offset_val"),
    "eval_names valid_names": Alias(None, "Validation sets are known by their position."),
    "group qid group_id eval_group eval_qid": Alias(
        None, "There is no ranking loss; fit's groups only keeps rows together in validation."
    ),
    "feature_name": Alias(None, "Names come from the columns of X."),
    "enable_categorical": Alias(None, "Text and categorical columns are always accepted."),
    "num_class num_classes classes_count": Alias(None, "The classes are found in y."),
    "missing use_missing zero_as_missing nan_mode": Alias(
        None, "NaN and None are missing; replace any other marker first."
    ),
    "base_score boost_from_average": Alias(None, "The first score is the best constant."),
    "boosting boosting_type boost booster": Alias(
        None, "There is no DART or linear booster; random forests are separate estimators."
    ),
    "drop_rate rate_drop skip_drop max_drop": Alias(None, "There is no DART."),
    "data_sample_strategy top_rate other_rate sampling_method bootstrap_type bagging_temperature "
    "pos_bagging_fraction neg_bagging_fraction": Alias(None, "subsample draws rows uniformly."),
    "tree_method grow_policy": Alias(None, "Trees always grow leaf by leaf, on histograms."),
    "max_delta_step poisson_max_delta_step": Alias(
        None, "Steps are limited automatically under log loss or a log link."
    ),
    "cat_smooth cat_l2 max_cat_threshold max_cat_to_onehot min_data_per_group "
    "one_hot_max_size": Alias(None, "Splits on categories have fixed settings."),
    "subsample_for_bin bin_construct_sample_cnt min_data_in_bin": Alias(
        None, "max_bins is the only setting of the bins."
    ),
    "importance_type": Alias(None, "feature_importances_ is each column's fraction of the gain."),
    "device device_type task_type devices": Alias(None, "fasttree runs only on CPUs."),
    "deterministic force_col_wise force_row_wise": Alias(
        None, "A fit gives the same model on any number of threads."
    ),
    "linear_tree path_smooth num_parallel_tree random_strength feature_weights": Alias(None),
}
ALIASES = {name: alias for names, alias in _ALIASES.items() for name in names.split()}
