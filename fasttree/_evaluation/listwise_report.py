"""The reports of ranking and survival: a model's order of the rows beside a random order."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._data.survival import has_event
from ..metrics._ranking import DEFAULT_CUTOFF, RankingMetrics
from ..metrics._survival import SurvivalMetrics
from .formatting import Section, TextTable, format_count, format_score
from .model_adapter import metric_options
from .report import Report

_BASELINE = "The baseline is a random order."


@dataclass(frozen=True, eq=False, repr=False)
class RankingReport(Report):
    """A `Report` of ``ndcg``, ``mean_average_precision`` and ``mean_reciprocal_rank``.

    Attributes
    ----------
    n_queries : int
    n_scored_queries : int
        Those that have a relevant row. The scores leave out the others.
    k : int
        The number of ranks that ``ndcg`` counts. The other two count them all.
    """

    n_queries: int
    n_scored_queries: int
    k: int

    def _sections(self) -> list[Section]:
        title = f"{format_count(self.n_rows, 'row')}, {_count_queries(self.n_queries)}. {_BASELINE}"
        if n_others := self.n_queries - self.n_scored_queries:
            title += f"\nThe scores leave out {_count_queries(n_others)} with no relevant row."
        return [title, score_table(self, {"ndcg": f"ndcg (k={self.k})"})]


@dataclass(frozen=True, eq=False, repr=False)
class SurvivalReport(Report):
    """A `Report` of ``concordance_index``.

    Attributes
    ----------
    n_events : int
        The rows that are not censored.
    """

    n_events: int

    def _sections(self) -> list[Section]:
        counts = f"{format_count(self.n_rows, 'row')}, {format_count(self.n_events, 'event')}"
        return [f"{counts}. {_BASELINE}", score_table(self, {})]


def listwise_report(
    read: RankingMetrics | SurvivalMetrics, model: Any
) -> RankingReport | SurvivalReport:
    """``model`` gives any options of NDCG, and need not be fitted."""
    if isinstance(read, SurvivalMetrics):
        return _survival_report(read)
    options = metric_options(model)
    return _ranking_report(
        read, options.get("k", DEFAULT_CUTOFF), options.get("gain", "exponential")
    )


def _ranking_report(read: RankingMetrics, k: int, gain: str) -> RankingReport:
    """Tied scores count as the mean over all orders, so a constant is the baseline."""
    scores, baseline = (
        {
            "ndcg": each.ndcg(k, gain),
            "mean_average_precision": each.mean_average_precision(),
            "mean_reciprocal_rank": each.mean_reciprocal_rank(),
        }
        for each in (read, replace(read, scores=np.zeros_like(read.scores)))
    )
    n_queries, n_scored = map(np.count_nonzero, (np.bincount(read.queries), read.n_relevant))
    return RankingReport(len(read.scores), scores, baseline, int(n_queries), int(n_scored), k)


def _survival_report(read: SurvivalMetrics) -> SurvivalReport:
    """The baseline is undefined whenever the score is."""
    score, n_events = read.concordance_index(), int(has_event(read.signed_times).sum())
    baseline = {"concordance_index": score if np.isnan(score) else 0.5}
    return SurvivalReport(len(read.risks), {"concordance_index": score}, baseline, n_events)


def _count_queries(number: int) -> str:
    return f"{number:,} {'query' if number == 1 else 'queries'}"


def score_table(report: Report, titles: dict[str, str]) -> TextTable:
    """Each score beside its baseline, under its name or else its entry in ``titles``."""
    rows = [
        [titles.get(name, name), format_score(score), format_score(report.baseline[name])]
        for name, score in report.scores.items()
    ]
    return TextTable([["", "model", "baseline"], *rows])
