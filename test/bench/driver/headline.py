"""The headline: for each path, the geometric mean of its rows' ratios, and what stands out."""

from dataclasses import dataclass
from statistics import geometric_mean, median

from .compare import Comparison, compare, spread_of, twin_difference
from .model import BASELINE, GroupResult, Headline, Result

# A placement that the cores had only for a moment would decide the worst row by chance.
LEAST_SAMPLES = 3
MOST_LOSS = 1.1


@dataclass(frozen=True)
class RatedRow:
    """One row, on the placements that have enough samples."""

    group: GroupResult
    result: Result
    comparisons: list[Comparison]

    @property
    def name(self) -> str:
        return f"{self.group.name}/{self.result.row.name}"

    @property
    def failure(self) -> str | None:
        return self.result.failure(self.group.subject)

    @property
    def ratios(self) -> list[float]:
        return [one.ratio for one in self.comparisons if one.ratio is not None]

    @property
    def worst(self) -> Comparison:
        return max(self.comparisons, key=lambda one: one.ratio or 0)

    @property
    def twin_difference(self) -> float | None:
        differences = (twin_difference(self.group, one.medians) for one in self.comparisons)
        return max((one for one in differences if one is not None), default=None)

    def loss(self) -> tuple[Comparison, float] | None:
        """The subject's time over the baseline's, where that is largest."""
        subject = self.group.subject
        losses = [
            (one, one.medians[subject] / one.medians[BASELINE])
            for one in self.comparisons
            if subject in one.medians and BASELINE in one.medians
        ]
        return max(losses, key=lambda pair: pair[1]) if losses else None


@dataclass(frozen=True)
class Summary:
    """The fields are those of the JSON file. Rows are named GROUP/ROW."""

    name: str
    geometric_mean: float | None
    median: float | None
    worst_row: str | None
    worst_ratio: float | None  # None if ferry failed on that row
    noise: float | None
    faster: list[str]
    level: list[str]
    slower: list[str]
    failed: list[str]
    unrivalled: list[str]  # no stock component finished them
    over_baseline: float | None  # a geometric mean too


def rated_rows(groups: list[GroupResult]) -> list[RatedRow]:
    found = []
    for group in groups:
        for result, comparisons in compare(group):
            enough = [one for one in comparisons if one.support(group.subject) >= LEAST_SAMPLES]
            best = max(comparisons, key=lambda one: one.support(group.subject))
            if any(result.samples.values()) or result.failure(group.subject):
                found.append(RatedRow(group, result, enough or [best]))
    return found


def row_noise(row: RatedRow, noise: float | None) -> float:
    """Some rows, such as those timed once in a round, are far noisier than their path."""
    return max(noise or 0, row.twin_difference or 0)


def _summarize(name: str, rows: list[RatedRow]) -> Summary:
    noise = spread_of([one.twin_difference for one in rows if one.twin_difference is not None])
    failed = [row.name for row in rows if row.failure]
    rated = [row for row in rows if row.ratios]
    rated.sort(key=lambda row: max(row.ratios), reverse=True)
    slower = [row.name for row in rated if max(row.ratios) > 1 + row_noise(row, noise)]
    faster = [row.name for row in rated if max(row.ratios) < 1 / (1 + row_noise(row, noise))]
    ratios = [geometric_mean(row.ratios) for row in rated]
    losses = [loss[1] for row in rated if (loss := row.loss())]
    return Summary(
        name,
        geometric_mean(ratios) if ratios else None,
        median(ratios) if ratios else None,
        next(iter(failed + [row.name for row in rated]), None),
        max(rated[0].ratios) if rated and not failed else None,
        noise,
        faster,
        [row.name for row in rated if row.name not in faster + slower],
        slower,
        failed,
        [row.name for row in rows if not row.ratios and not row.failure],
        geometric_mean(losses) if losses else None,
    )


def summaries(groups: list[GroupResult]) -> list[Summary]:
    found = []
    for headline in Headline:
        rows = rated_rows([group for group in groups if group.headline == headline])
        if any(row.ratios or row.failure for row in rows):
            found.append(_summarize(headline, rows))
    return found


def losses(groups: list[GroupResult]) -> list[RatedRow]:
    """The rows that take over a tenth longer than on the baseline, or finish only there."""

    def loss(row: RatedRow) -> float:
        if row.failure:
            finished = row.result.samples.get(BASELINE) and BASELINE not in row.result.problems
            return float("inf") if finished else 0
        return found[1] if (found := row.loss()) else 0

    return sorted((row for row in rated_rows(groups) if loss(row) > MOST_LOSS), key=loss)[::-1]
