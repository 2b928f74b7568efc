"""Which rows each of a booster's models holds out to stop on, and what those rows weigh."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from ..._data.factorize import factorize_pairs
from ..._data.validation.scheme import ValidationMethod, ValidationScheme, groups_if_several
from ..._fit_data import Dataset
from ..._parameters import check_choice
from .objectives import Floats
from .params import Settings, is_auto

MAX_SPLITS = 100
_FEWEST_TO_JUDGE = 10  # rows of a class
_LARGE_GROUP_SHARE = 0.01
_FAMILIAR_FOLDS = 10  # one of which a model holds out at random, beside its blocks
_N_CAPPED, _MIN_CAP_IN_MEDIANS = 100, 10

Masks = NDArray[np.bool_]  # by model and row


class Given(NamedTuple):
    """Arguments of ``fit``, as the user gave them."""

    X: Any
    y: Any
    groups: Any
    X_val: Any


@dataclass(frozen=True)
class HeldOut:
    """A model that lacks a whole period or a large group is no good to predict with.

    Such models come first. They only find the round to stop at, and the rest fit all the rows.
    """

    rows: Masks  # a row of no weight is held out of every model
    weights: NDArray[np.float32] | None = None  # as `Material.validation_weights`
    n_discarded: int = 0
    method: str | None = None


class Dealt(NamedTuple):
    """The rows that are held out, by each of the models that hold any out."""

    held: Masks
    familiar: Masks | None  # random rows, which are held out as well if ``held`` are blocks
    judges: NDArray[np.bool_]  # by row, whether it counts in a validation loss
    n_final: int  # models that fit all the rows

    def weigh(self, weights: Floats, once: Floats | None) -> tuple[Masks, list[Floats]]:
        """All the rows that are held out, and their weights in each validation loss."""
        first = self.held * (weights if once is None else weights * once)
        if self.familiar is not None:
            return self.held | self.familiar, [first, (self.familiar & ~self.held) * weights]
        # Oversampling asks for the copies to count, though new rows will have none.
        return self.held, [first] if once is None else [first, self.held * weights]


def is_splitter(validation: Any) -> bool:
    """Whether it is a scikit-learn splitter, or a list of training and test rows."""
    return not isinstance(validation, str) and (
        hasattr(validation, "split") or isinstance(validation, Iterable)
    )


def choose_division(validation: Any, rows: Dataset, is_needed: bool) -> ValidationScheme:
    """As ``validation`` says. Only "auto" and a splitter leave anything to be inferred."""
    if is_splitter(validation) or is_auto(validation):
        return rows.validation_scheme() if is_needed else ValidationScheme()
    method: Any = check_choice("validation", validation, ("auto", *get_args(ValidationMethod)))
    return ValidationScheme(method, groups_if_several(rows.groups, rows.has_weight))


def classes_that_judge(counts: NDArray[Any]) -> NDArray[np.bool_]:
    """A rare class needs all its rows, and may weigh enough to end the fit."""
    judges: NDArray[np.bool_] = counts >= min(_FEWEST_TO_JUDGE, counts.max() / 4)
    return judges


def count_models(settings: Settings, discards: bool) -> tuple[int, int]:
    """Those that hold rows out, and those that do not. Discarding does not double the work."""
    half = (settings.n_models + 1) // 2
    return (half, half) if discards else (settings.n_models, 0)


def hold_out(
    validation: Any,
    given: Given,
    rows: Dataset,
    weights: Floats,
    division: ValidationScheme,
    settings: Settings,
) -> HeldOut:
    """``weights`` are the rows', scaled for the core."""
    if not settings.held_out_share:
        return HeldOut(~rows.has_weight[None])
    if is_splitter(validation):
        left_out, tests = _splits(validation, given, rows.has_weight)
        n_final = count_models(settings, discards=True)[1]
        return assemble(left_out, [tests * weights], n_final, "splitter", rows.has_weight)

    once = copies_as_one(rows, division)
    dealt = deal_rows(validation, rows, division, once, settings)
    capped = without_heavy_rows(weights, rows.labels) * dealt.judges
    held, sets = dealt.weigh(capped, once)
    if len(sets) == 1 and np.array_equal(sets[0], held * weights):
        sets = []
    return assemble(held, sets, dealt.n_final, division.method, rows.has_weight)


def copies_as_one(rows: Dataset, division: ValidationScheme) -> Floats | None:
    """Each row's share of its set of copies; None if there are no copies."""
    if rows.groups is not None or division.groups is None:
        return None
    return 1 / division.group_sizes(rows.has_weight)


def deal_rows(
    validation: Any,
    rows: Dataset,
    division: ValidationScheme,
    once: Floats | None,
    settings: Settings,
) -> Dealt:
    """``once`` is as `copies_as_one` gives it."""
    eligible = judges = _judging_rows(rows, np.ones(len(rows.y)) if once is None else once)
    if rows.groups is not None:  # without a group that is most of the table, little would be fitted
        is_most = 2 * division.group_sizes(rows.has_weight) > np.count_nonzero(rows.has_weight)
        eligible = rows.has_weight & (~is_most | (division.method == "last"))
        judges = _in_several_groups(rows, judges) & eligible
        if not judges.any():
            judges = eligible
    n_judging, n_final = count_models(settings, _leaves_large_gaps(division, eligible))
    held = _deal(division, eligible, rows.labels, settings, n_judging)
    if is_auto(validation) and division.method == "blocks":
        folds = division.randomized().folds(eligible, rows.labels, _FAMILIAR_FOLDS, settings.seed)
        familiar = folds == np.arange(len(held))[:, None]
        if _all_have_some(familiar & ~held & judges) and _all_have_some(
            eligible & ~held & ~familiar
        ):
            return Dealt(held, familiar, judges, n_final)
    return Dealt(held, None, judges, n_final)


def _judging_rows(rows: Dataset, counts: Floats) -> NDArray[np.bool_]:
    if rows.labels is None:
        return rows.has_weight
    by_class = np.bincount(rows.labels, counts * rows.has_weight).round()
    judges: NDArray[np.bool_] = rows.has_weight & classes_that_judge(by_class)[rows.labels]
    return judges


def _in_several_groups(rows: Dataset, judges: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """A class of one group is unknown to the model that holds it out, whatever the round."""
    if rows.labels is None or rows.groups is None:
        return judges
    labels = rows.labels[judges]
    n_groups = np.bincount(
        labels[factorize_pairs(labels, rows.groups[judges])[0]], minlength=rows.width
    )
    spread: NDArray[np.bool_] = judges & (n_groups > 1)[rows.labels]
    return spread


def _leaves_large_gaps(division: ValidationScheme, eligible: NDArray[np.bool_]) -> bool:
    if division.method != "random":
        return True
    largest = 0 if division.groups is None else np.bincount(division.groups[eligible]).max()
    return bool(largest > max(_LARGE_GROUP_SHARE * np.count_nonzero(eligible), 10))


def _deal(
    division: ValidationScheme,
    eligible: NDArray[np.bool_],
    labels: Any,
    settings: Settings,
    n_judging: int,
) -> Masks:
    """The folds of ``settings.n_models`` models, shared among ``n_judging`` of them."""
    share, seed = settings.held_out_share, settings.seed
    if settings.n_models == 1 or division.method == "last":
        return division.hold_out(eligible, labels, share, seed)[None]
    folds = division.folds(eligible, labels, round(1 / share), seed)
    n_folds = folds.max() + 1
    chosen = np.arange(min(settings.n_models, n_folds))
    if division.method == "blocks":  # evenly spaced, back from the latest
        chosen = n_folds - 1 - chosen * n_folds // len(chosen)
    n_needed = math.ceil(len(chosen) / max(n_folds // 2, 1))  # for each to fit half of the folds
    n_judging = min(max(n_judging, n_needed), len(chosen))
    return np.array([np.isin(folds, chosen[i::n_judging]) for i in range(n_judging)])


def without_heavy_rows(weights: Floats, labels: NDArray[np.int32] | None) -> Floats:
    """Capped, lest the stop rest on a few rows. The cap follows any weight of a whole class."""
    present = weights > 0
    if weights.max() <= _MIN_CAP_IN_MEDIANS * weights[present].min():
        return weights
    typical: Any = np.median(weights[present])
    if labels is not None:
        logs = np.bincount(labels[present], np.log(weights[present]), labels.max() + 1)
        typical = np.exp(logs / np.maximum(np.bincount(labels, present), 1))[labels]
    heavy = np.quantile(weights[present], max(1 - _N_CAPPED / np.count_nonzero(present), 0))
    capped: Floats = np.minimum(weights, np.maximum(heavy, _MIN_CAP_IN_MEDIANS * typical))
    return capped


def _splits(splitter: Any, given: Given, takes_part: NDArray[np.bool_]) -> tuple[Masks, Masks]:
    """For each split, the rows that are not fitted and the rows that test."""
    if hasattr(splitter, "split"):
        X = given.X if hasattr(given.X, "shape") else np.empty((len(takes_part), 0))
        splitter = splitter.split(X, given.y, given.groups)
    splits = list(islice(splitter, MAX_SPLITS + 1))
    if not 0 < len(splits) <= MAX_SPLITS:
        raise ValueError(f"validation must give from 1 to {MAX_SPLITS} splits")
    masks = np.zeros((2, len(splits), len(takes_part)), bool)
    try:
        for i, (train, test) in enumerate(splits):
            masks[0, i, train], masks[1, i, test] = True, True
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(
            f"validation must give pairs of training and test rows of X ({error})"
        ) from None
    trains, tests = masks & takes_part
    if (trains & tests).any() or not (_all_have_some(trains) and tests.any()):
        raise ValueError("validation must give training rows, and other rows to test on")
    return ~trains, tests


def _all_have_some(by_model: NDArray[Any]) -> bool:
    return bool(by_model.any(axis=1).all())


def assemble(
    held: Masks, sets: list[Floats], n_final: int, method: str, takes_part: NDArray[np.bool_]
) -> HeldOut:
    """``sets`` are the weights of up to two validation losses; none if they are the rows' own."""
    left_out = np.pad(held, ((0, n_final), (0, 0))) | ~takes_part
    weights = np.zeros((len(left_out), 2, held.shape[1]), np.float32) if sets else None
    if weights is not None:
        weights[: len(held), : len(sets)] = np.stack(sets, axis=1)
    return HeldOut(left_out, weights, len(held) if n_final else 0, method)
