"""``multi_strategy="auto"`` for several labels or outputs: a short trial of each strategy.

Vector leaves are the more accurate if the outputs depend on the same features, and can be far less
so if they do not. The correlations of the targets do not tell these cases apart.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from .objectives import Objective
from .params import BoostingParams, UserParams, is_auto
from .train import BoostingData, LocalBoosters, train

# The default schedule, four times as fast.
_TRIAL: dict[str, Any] = {
    "n_rounds": 150,
    "learning_rate": 0.2,
    "rounds_to_double": 62.5,
    "patience": 10,
    "tol": 0.0,
}
# Long steps cost vector leaves about 2% more than they cost the others, and a trial is noisy.
_MARGIN = 1.04


def needs_trial(given: UserParams, table: BoostingData, params: BoostingParams) -> bool:
    """Whether the choice is open, there are several targets, and there are rows to judge on."""
    is_open = is_auto(given.multi_strategy) and is_auto(given.n_estimators)
    return is_open and table.rows.y.ndim == 2 and params.patience is not None


def choose_strategy(
    given: UserParams,
    resolve: Callable[[UserParams], BoostingParams],
    table: BoostingData,
    objective: Objective,
    n_jobs: int | None,
) -> BoostingParams:
    """The parameters of the strategy whose trial has the lower validation loss."""
    vector, per_output = (
        resolve(replace(given, multi_strategy=name)) for name in ("vector", "per_output")
    )
    losses = [_run_trial(table, objective, params, n_jobs) for params in (vector, per_output)]
    return per_output if losses[1] * _MARGIN < losses[0] else vector


def _run_trial(
    table: BoostingData, objective: Objective, params: BoostingParams, n_jobs: int | None
) -> float:
    table = replace(table, scores=table.scores.copy())  # a booster updates them in place
    boosters = LocalBoosters(table, objective, replace(params, **_TRIAL), n_jobs)
    result = train(boosters, table.rows.normalizers(objective), 0)
    if result.interrupt is not None:
        raise result.interrupt
    return float(result.validation_loss[result.n_rounds - 1])
