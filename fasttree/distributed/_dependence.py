"""Judge from samples whether a frame's rows are copies of each other, or like their neighbours."""

import math
from dataclasses import dataclass
from functools import partial
from operator import add
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from .._core.data.matrix import Matrix
from .._core.data.row_sampling import uniform_by_key
from .._core.data.row_values import hash_rows
from .._data.factorize import factorize_values
from .._data.validation.duplicates import Duplicates, find_duplicates
from .._data.validation.row_sample import RowSampler
from .._data.validation.scheme import ValidationMethod, ValidationScheme
from .._parameters import check_choice
from ._columns import Roles
from ._encoding import Encoded, Encoder, FindGroups
from ._engines import Frame
from ._schema_inference import Survey, _stacked

_MIN_RUNS = 32  # of neighbouring rows, in a sample


@dataclass(frozen=True)
class Copies:
    """Rows that are equal in ``columns`` are copies, with the exceptions that a sample showed."""

    columns: NDArray[np.intp]
    common: NDArray[np.uint64]  # hashes of rows that are equal, but no copies
    aliases: NDArray[np.uint64]  # the ascending hashes of near copies, and under them their groups'
    times: int | None  # that every row is there, if rows are also equal by chance

    def __call__(self, _: Any, matrix: Matrix, keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
        hashes = hash_rows(matrix, self.columns)
        near = np.flatnonzero(np.isin(hashes, self.aliases[0]))
        hashes[near] = self.aliases[1, np.searchsorted(self.aliases[0], hashes[near])]
        return np.where(np.isin(hashes, self.common), keys, hashes)


@dataclass(frozen=True)
class Dependence:
    """A `ValidationScheme`, with a function in place of the groups."""

    method: ValidationMethod = "random"
    find_groups: FindGroups | None = None
    runs: Encoded | None = None  # a sample of neighbouring rows, if the order matters

    @property
    def copies(self) -> Copies | None:
        """None if the groups are the user's."""
        return self.find_groups if isinstance(self.find_groups, Copies) else None


def find_dependence(
    validation: Any, frame: Frame, survey: Survey, encoder: Encoder, is_needed: bool
) -> Dependence:
    """As `choose_division` does. It may read the frame once."""
    roles = survey.roles
    method: Any = check_choice("validation", validation, ("auto", *get_args(ValidationMethod)))
    if not is_needed:
        return Dependence()
    given = None if roles.groups is None else partial(_given_groups, roles)
    if method == "random":
        return Dependence(method, given)
    runs, *scattered = _draw_samples(frame, survey)
    if method != "auto":
        return Dependence(method, given, encoder(runs))
    sampler, takes_part = _read(encoder, roles, runs)
    if len(sampler.rows) < 2:
        return Dependence("random", given)
    groups = None if given is None else factorize_values(roles.group_keys(runs))[1]
    y = sampler.y if roles.classifies else sampler.y[:, None]
    division = ValidationScheme.infer(sampler.matrix, y, takes_part, groups)
    inferred = None if scattered or division.groups is None else division.groups[takes_part]
    method, found = division.method, given or _find_copies(sampler, inferred)
    if found is None and scattered:
        found = _find_copies(_read(encoder, roles, scattered[0])[0])
    return Dependence(method, found, None if method == "random" else encoder(runs))


def _given_groups(roles: Roles, frame: Any, *_: object) -> NDArray[np.uint64]:
    return roles.group_keys(frame)


def _draw_samples(frame: Frame, survey: Survey) -> list[Any]:
    """Runs of rows; and unless those are all the rows, scattered ones, to show distant copies."""
    draw = partial(_draw, survey.roles, survey.n_rows, len(survey.sample) / survey.n_rows)
    drawn = frame.partitions(survey.roles.names).reduce(draw, add)
    return [_stacked(list(pieces)).sort_index() for pieces in zip(*drawn, strict=True)]


def _draw(roles: Roles, n_rows: int, share: float, frame: Any) -> list[list[Any]] | None:
    if not len(frame):
        return None
    if share >= 1:
        return [[frame]]
    n_runs = math.ceil(_MIN_RUNS * len(frame) / n_rows)
    in_runs = np.linspace(0, n_runs, len(frame), endpoint=False) % 1 < share
    return [[frame[in_runs], frame[uniform_by_key(roles.keys(frame), 0) < share]]]


def _read(encoder: Encoder, roles: Roles, sample: Any) -> tuple[RowSampler, NDArray[np.bool_]]:
    y, weights = encoder.targets_and_weights(sample)
    matrix = Matrix.from_columns(len(sample), encoder.convert(sample))
    targets = y.astype(np.int32) if roles.classifies else y
    return RowSampler(matrix, targets, roles.classifies, np.flatnonzero(weights)), weights > 0


def _find_copies(sampler: RowSampler, inferred: NDArray[np.int32] | None = None) -> Copies | None:
    """``inferred`` are the groups of a whole frame's division, which may be of near copies."""
    repeats = find_duplicates(sampler)
    if inferred is not None and (repeats is None or (repeats.groups != inferred).any()):
        repeats = Duplicates(inferred, np.arange(sampler.matrix.n_columns))
    if repeats is None:
        return None
    hashes, groups = hash_rows(sampler.matrix, repeats.columns)[sampler.rows], repeats.groups
    (firsts, equal), sizes = factorize_values(hashes), np.bincount(groups)[groups]
    is_divided = sizes < np.bincount(equal)[equal]
    times = int(sizes[is_divided].max(initial=1))
    common = np.unique(hashes[is_divided & (times == 1)])
    least = np.full(groups.max() + 1, hashes.max())
    np.minimum.at(least, groups, hashes)
    near = firsts[hashes[firsts] != least[groups[firsts]]]
    aliases = np.stack((hashes[near], least[groups[near]]))
    return Copies(repeats.columns, common, aliases, times if times > 1 else None)
