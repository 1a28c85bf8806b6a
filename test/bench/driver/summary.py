"""The headline and the rows that stand out, as Markdown or text."""

from collections.abc import Iterator

from . import headline
from .compare import Comparison
from .headline import RatedRow, Summary
from .model import BASELINE, GroupResult
from .table import cell, layout, quantity, ratio_text, target_text


def _section(title: str, lines: list[list[str]], markdown: bool) -> Iterator[str]:
    if len(lines) == 1:
        yield f"{title}: none."
    else:
        yield f"{title}:"
        yield ""
        yield from layout(lines, markdown)
    yield ""


def _percent(noise: float | None) -> str:
    return "" if noise is None else f"{noise:.0%}"


def _name(row: RatedRow, one: Comparison) -> str:
    return f"{row.name}, {one.placement}" if len(row.comparisons) > 1 else row.name


def times(row: RatedRow, one: Comparison) -> list[str]:
    """ferry, the faster stock component, and the ratio."""
    unit = row.result.row.unit
    stock = f"{quantity(one.medians[one.against], unit)}, {one.against}" if one.against else ""
    return [cell(row.result, one.medians, row.group.subject), stock, ratio_text(one.ratio)]


def _overview(summaries: list[Summary], rows: dict[str, RatedRow]) -> list[list[str]]:
    lines = [["Rows", "Geometric mean", "Worst row", "Its ratio", "Median", "Noise"]]
    lines[0] += ["Faster", "Level", "Slower", "Failed"]
    for one in summaries:
        lines.append(
            [
                one.name,
                ratio_text(one.geometric_mean),
                one.worst_row or "",
                rows[one.worst_row or ""].failure or ratio_text(one.worst_ratio),
                ratio_text(one.median),
                _percent(one.noise),
                *(str(len(names)) for names in (one.faster, one.level, one.slower)),
                str(len(one.failed)) if any(other.failed for other in summaries) else "",
            ]
        )
    return lines


def overview(groups: list[GroupResult], markdown: bool) -> Iterator[str]:
    """The headline's table, and every row in which ferry is slower by more than the noise."""
    summaries = headline.summaries(groups)
    if not summaries:
        return
    rows = {row.name: row for row in headline.rated_rows(groups)}
    yield from layout(_overview(summaries, rows), markdown)
    yield ""
    lines = [["Row", "ferry", "Faster stock", "Ratio", "Noise"]]
    for summary in summaries:
        for row in (rows[name] for name in summary.failed + summary.slower):
            noise = None if row.failure else headline.row_noise(row, summary.noise)
            lines.append([_name(row, row.worst), *times(row, row.worst), _percent(noise)])
    yield from _section("Rows past the noise", lines, markdown)
    if unrivalled := [name for summary in summaries for name in summary.unrivalled]:
        yield f"No stock component finished these, so they have no ratio: {', '.join(unrivalled)}."
        yield ""


def missed(groups: list[GroupResult], markdown: bool) -> Iterator[str]:
    lines = [["Row", "ferry", "Faster stock", "Ratio", "Target"]]
    for row in headline.rated_rows([group for group in groups if group.headline]):
        lines += [
            [_name(row, one), *times(row, one), target_text(row.result.row, one.target)]
            for one in row.comparisons
            if one.met is False
        ]
    if headline.summaries(groups):
        yield from _section("Rows that miss their target", lines, markdown)


def against_baseline(groups: list[GroupResult], markdown: bool) -> Iterator[str]:
    if not any(BASELINE in group.contenders for group in groups):
        return
    means = [one for one in headline.summaries(groups) if one.over_baseline]
    if means:
        figures = "; ".join(f"{one.name} {ratio_text(one.over_baseline)}" for one in means)
        yield f"Geometric mean of ferry's time over the baseline's: {figures}."
        yield ""
    lines = [["Row", "ferry", "Baseline", "Over baseline", "Baseline over stock"]]
    for row in headline.losses(groups):
        one, loss = row.loss() or (row.worst, None)
        values = one.medians
        lead = (
            values[BASELINE] / values[one.against] if one.against and BASELINE in values else None
        )
        cells = (cell(row.result, values, name) for name in (row.group.subject, BASELINE))
        lines.append([_name(row, one), *cells, ratio_text(loss), ratio_text(lead)])
    yield from _section("Rows that lost over 10% to the baseline", lines, markdown)


def whole(groups: list[GroupResult], markdown: bool) -> Iterator[str]:
    for part in (overview, missed, against_baseline):
        yield from part(groups, markdown)
