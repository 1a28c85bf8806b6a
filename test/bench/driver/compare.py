"""From samples to medians, ratios and verdicts. Only samples of one placement are compared."""

import itertools
import math
from dataclasses import dataclass
from statistics import median

from .model import BARE, SIBLINGS, GroupResult, Result, Sample

PLACEMENTS = ("near", "far", "any")
NOISE_QUANTILE = 0.9


@dataclass(frozen=True)
class Comparison:
    placement: str  # or "mixed": no placement has samples of all, so they are pooled
    medians: dict[str, float]
    counts: dict[str, int]
    against: str | None
    ratio: float | None
    aside_ratio: float | None
    target: float | None
    met: bool | None
    limit: str | None
    over_limit: float | None
    bare_ratio: float | None  # of the row's bare kernel, to the same rival

    def support(self, subject: str) -> int:
        """The fewest samples behind either side of the ratio."""
        names = (subject, self.against)
        return min((count for name, count in self.counts.items() if name in names), default=0)


def at(result: Result, placement: str) -> dict[str, list[Sample]]:
    chosen = {
        name: [one for one in samples if placement in (one.placement, "mixed")]
        for name, samples in result.samples.items()
    }
    return {name: samples for name, samples in chosen.items() if samples}


def medians(samples: dict[str, list[Sample]]) -> dict[str, float]:
    return {name: median(one.value for one in theirs) for name, theirs in samples.items()}


def placements(group: GroupResult) -> tuple[str, ...]:
    """A hypervisor now and then puts both CPUs on one core, which is not how jobs are run."""
    found = any(at(result, place) for result in group.results for place in PLACEMENTS)
    return PLACEMENTS if found else (SIBLINGS,)


def twin_difference(group: GroupResult, values: dict[str, float]) -> float | None:
    if not group.twins or not all(name in values for name in group.twins):
        return None
    low, high = sorted(values[name] for name in group.twins)
    return high / low - 1


def spread_of(differences: list[float]) -> float | None:
    if not differences:
        return None
    return sorted(differences)[math.ceil(NOISE_QUANTILE * len(differences)) - 1]


def noise(group: GroupResult) -> float | None:
    """How far a stock component differs from itself, in nine comparisons out of ten."""
    differences = (
        twin_difference(group, medians(at(result, placement)))
        for placement in placements(group)
        for result in group.results
    )
    return spread_of([one for one in differences if one is not None])


def _limit(result: Result, samples: list[Sample]) -> tuple[str, float] | None:
    limits = {"line": median(one.line for one in samples), "memcpy": median(result.memcpy or [0])}
    name = max(result.row.limits, key=lambda name: limits[name], default=None)
    return (name, limits[name]) if name and limits[name] > 0 else None


def _compare(
    group: GroupResult, result: Result, placement: str, target: float | None
) -> Comparison:
    samples = at(result, placement)
    values = medians(samples)
    references = [name for name in group.references if name in values]
    against = min(references, key=lambda name: values[name], default=None)
    ratio = aside_ratio = bare_ratio = limit = None
    if group.subject in values and group.subject not in result.problems:
        limit = _limit(result, samples[group.subject])
        if against and values[against] > 0:
            ratio = values[group.subject] / values[against]
            bare_ratio = values[BARE] / values[against] if BARE in values else None
        if group.aside in values:
            aside_ratio = values[group.subject] / values[group.aside]
    met = None if placement == "mixed" or ratio is None or target is None else ratio <= target
    row = result.row
    if row.finishes or row.most_seconds:
        seconds = values.get(group.subject)
        met = None if seconds is None else seconds <= (row.most_seconds or seconds)
    if result.failure(group.subject) and (target or row.finishes or row.most_seconds):
        met = False
    return Comparison(
        placement,
        values,
        {name: len(theirs) for name, theirs in samples.items() if name != BARE},
        against,
        ratio,
        aside_ratio,
        target,
        met,
        limit[0] if limit else None,
        values[group.subject] / limit[1] if limit else None,
        bare_ratio,
    )


def compare(group: GroupResult) -> list[tuple[Result, list[Comparison]]]:
    spread = noise(group) if group.is_sweep else None
    compared = []
    for result in group.results:
        target = result.row.target if spread is None else 1 + spread
        measured = set(at(result, "mixed")) - {BARE}
        needed = {group.subject, *group.references} & measured or measured
        shared = [
            place
            for place in (*PLACEMENTS, SIBLINGS)
            if needed and needed <= at(result, place).keys()
        ]
        shared = [place for place in shared if place != SIBLINGS] or shared
        comparisons = [_compare(group, result, place, target) for place in shared or ["mixed"]]
        compared.append((result, comparisons))
    return compared


def derive_untouched_peer_memory(groups: list[GroupResult]) -> None:
    """The growth of a rank's memory after Init from the next smaller job, the host's included."""
    jobs = {
        int(group.name.removeprefix("scale-")): {one.row.name: one for one in group.results}
        for group in groups
        if any(one.row.name == "memory-after-init" for one in group.results)
    }
    for fewer, more in itertools.pairwise(sorted(jobs)):
        result = jobs[more].get("memory-per-untouched-peer")
        small, large = (medians(at(jobs[n]["memory-after-init"], "any")) for n in (fewer, more))
        for name in small.keys() & large.keys():
            if result is not None:
                result.add(name, [Sample((large[name] - small[name]) / (more - fewer), "any", 0)])
