"""Set boosters up on one binned table, and give them their threads."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._core.bins import Bins, bin_rows
from .._core.booster import Booster
from .._core.bootstrap import choose_rows
from .._core.edges import choose_cuts
from .._core.matrix import Matrix
from .._core.slabs import lay_out
from .._core.slopes import Slopes
from .._core.team import Team
from .._threads import count_threads, mapping_on
from .boosting_settings import Settings
from .losses import Floats, Loss
from .rounds import Rounds
from .steering import Steered

MOST_ROWS_FOR_CUTS = 100_000
_VALUES_PER_THREAD = 4096


@dataclass(slots=True)
class Material:
    """The training rows, followed by any that the user gave for validation."""

    matrices: list[Matrix]
    targets: Floats
    weights: Floats  # of mean 1 over the training rows that have any
    held_out: NDArray[np.bool_]  # by model and row; each row of no weight is held out of all
    scores: Floats  # by output and row
    trends: NDArray[np.int8] | None = None  # by column
    first_round: int = 0
    bins: Bins | None = None  # of the matrices, if they have been binned already


def bin_table(
    matrices: list[Matrix], rows: NDArray[np.intp], max_bins: int, team: Team, leaf_rows: int = 1
) -> Bins:
    """Cut the columns by these ascending rows of the first matrix. Any other rides along."""
    if len(rows) > MOST_ROWS_FOR_CUTS:
        rows = rows[choose_rows(len(rows), MOST_ROWS_FOR_CUTS, 0) > 0]
    cuts = choose_cuts(matrices[0], rows.astype(np.uint32), max_bins, team)
    bins = bin_rows(matrices, cuts, team)
    lay_out(bins, leaf_rows, team)
    return bins


def make_booster(
    bins: Bins,
    material: Material,
    loss: Loss,
    settings: Settings,
    team: Team,
    model: int = 0,
    sibling: Booster | None = None,
) -> Booster:
    """The last of the models takes over the material's scores."""
    slopes = Slopes(
        loss.for_core(),
        material.targets,
        None if (material.weights == 1).all() else material.weights,
        material.held_out[model].view(np.uint8),
        material.scores if model + 1 == len(material.held_out) else material.scores.copy(),
    )
    return Booster(
        bins,
        slopes,
        settings.shape_for(loss),
        np.empty(0, np.int8) if material.trends is None else material.trends,
        settings.stepping_for(loss),
        settings.seed_of(model),
        material.first_round,
        team,
        sibling,
    )


@contextmanager
def boosting(
    material: Material, loss: Loss, settings: Settings, n_jobs: int | None
) -> Iterator[Rounds]:
    """The rounds, ready to run. The threads form crews, each of which takes some of the models."""
    n_models, table = len(material.held_out), material.matrices[0]
    n_portions = n_models * len(loss.bases) * table.n_values // _VALUES_PER_THREAD
    n_threads = count_threads(n_jobs, n_portions)
    n_crews = 1 if loss.derivatives else min(n_threads, n_models)
    with ExitStack() as stack:
        teams = [stack.enter_context(Team(n_threads))]
        rows = np.flatnonzero(material.weights[: table.n_rows])
        bins = material.bins or bin_table(
            material.matrices, rows, settings.max_bins, teams[0], settings.shape.min_samples_leaf
        )
        mapping = stack.enter_context(mapping_on(n_crews))
        if n_crews > 1:
            teams = [Team(n_threads // n_crews) for _ in range(n_crews)]
            for team in teams:
                stack.callback(team.interrupt)
        boosters: list[Booster] = []
        for i in range(n_models):
            team, sibling = teams[i % n_crews], boosters[i % n_crews] if i >= n_crews else None
            boosters.append(make_booster(bins, material, loss, settings, team, i, sibling))
        runners: Sequence[Booster | Steered] = boosters
        if loss.derivatives:
            runners = [
                Steered(booster, loss, material.targets, material.weights, held_out, table.n_rows)
                for booster, held_out in zip(boosters, material.held_out, strict=True)
            ]

        def advance(losses: Floats) -> None:
            def advance_crew(crew: int) -> None:
                for model in range(crew, n_models, n_crews):
                    runners[model].advance(losses[model])

            list(mapping(advance_crew, range(n_crews)))

        n_rounds = settings.n_rounds - material.first_round
        yield Rounds(boosters, bins.cuts, n_rounds, settings.patience, advance)
