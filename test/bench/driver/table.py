"""The results as text or Markdown."""

from collections import Counter
from collections.abc import Iterator
from statistics import median

from .compare import Comparison, at, compare, noise
from .model import GroupResult, Result, Row, size_text

SCALES = {
    "s": ((1.0, "s"), (1e-3, "ms"), (1e-6, "us"), (1e-9, "ns")),
    "B": ((2.0**20, "MiB"), (2.0**10, "KiB"), (1.0, "B")),
}
LONG_SWEEP = 30


def quantity(value: float, unit: str) -> str:
    scale, name = next((one for one in SCALES[unit] if abs(value) >= one[0]), SCALES[unit][-1])
    value /= scale
    return f"{value:.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2}f} {name}"


def layout(lines: list[list[str]], markdown: bool) -> Iterator[str]:
    lines = [
        list(line)
        for line in zip(*(c for c in zip(*lines, strict=True) if any(c[1:])), strict=True)
    ]
    if markdown:
        lines.insert(1, ["---"] + ["--:"] * (len(lines[0]) - 1))
        yield from (f"| {' | '.join(line)} |" for line in lines)
        return
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for first, *rest in lines:
        cells = (cell.rjust(width) for cell, width in zip(rest, widths[1:], strict=True))
        yield "  ".join([first.ljust(widths[0]), *cells]).rstrip()


def cell(result: Result, values: dict[str, float], name: str) -> str:
    if name in result.problems:
        return result.problems[name].partition(":")[0]
    return quantity(values[name], result.row.unit) if name in values else "-"


def ratio_text(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.{2 if ratio >= 0.1 else 4}f}"


def target_text(row: Row, target: float | None) -> str:
    if row.finishes:
        return "finishes"
    if row.most_seconds:
        return quantity(row.most_seconds, "s")
    return "" if target is None else f"{target:.2f}"


def _verdict(comparison: Comparison) -> str:
    return {True: "met", False: "MISSED", None: ""}[comparison.met]


def _line(group: GroupResult, result: Result, one: Comparison) -> list[str]:
    return [
        result.row.name,
        "" if one.placement == "any" or not one.counts else one.placement,
        *(cell(result, one.medians, name) for name in group.contenders),
        ratio_text(one.ratio),
        target_text(result.row, one.target),
        _verdict(one),
        ratio_text(one.aside_ratio),
        ratio_text(one.bare_ratio),
        "" if one.limit is None else f"{one.over_limit:.1f} x {one.limit}",
        str(one.support(group.subject) or ""),
    ]


def _group(group: GroupResult, markdown: bool, every_row: bool) -> Iterator[str]:
    yield f"{'### ' if markdown else ''}{group.name}: {group.title}"
    if markdown:
        yield ""
    shortened = group.is_sweep and len(group.results) > LONG_SWEEP and not every_row
    lines = [
        _line(group, result, one)
        for result, comparisons in compare(group)
        for one in comparisons
        if not (shortened and one.met)
    ]
    heading = ["row", "cores", *group.contenders, "ratio", "target", "verdict"]
    heading += [f"over {group.aside}", "bare", "limit", "samples"]
    if lines:
        yield from layout([heading, *lines], markdown)
    if markdown:
        yield ""
    if (spread := noise(group)) is not None:
        left_out = " Rows that meet the target are left out." if shortened else ""
        yield f"Noise, from {group.twins[0]} against itself: {spread:.1%}.{left_out}"
    problems = (item for result in group.results for item in result.problems.items())
    for name, problem in dict.fromkeys(problems):
        yield f"{'- ' if markdown else ''}{name} {problem}"
    yield ""


def totals(groups: list[GroupResult]) -> Iterator[str]:
    lines: dict[str, list[float]] = {"near": [], "far": []}
    verdicts: Counter[bool | None] = Counter()
    for group in groups:
        for result, comparisons in compare(group):
            verdicts.update(one.met for one in comparisons if target_text(result.row, one.target))
            for placement, found in lines.items():
                found += [one.line for theirs in at(result, placement).values() for one in theirs]
    for placement, found in lines.items():
        if found:
            crossing = quantity(median(found), "s")
            yield f"Cores {placement}: a cache line crosses in {crossing} ({len(found)} samples)."
    yield f"Targets: {verdicts[True]} met, {verdicts[False]} missed, {verdicts[None]} not judged."


def full(groups: list[GroupResult], *, markdown: bool, every_row: bool) -> Iterator[str]:
    for group in groups:
        yield from _group(group, markdown, every_row)


def brief(groups: list[GroupResult]) -> Iterator[str]:
    """Streams as bandwidth, and no targets. Each row is from its best-sampled placement."""
    for group in groups:
        lines = [["", *group.contenders]]
        for result, comparisons in compare(group):
            best = max(comparisons, key=lambda one: min(one.counts.values(), default=0))
            values = best.medians
            row = result.row
            streams = row.kernel in ("stream", "both-ways")
            cells = [
                f"{row.size / values[name] / 1e9:.2f} GB/s"
                if streams and name in values
                else cell(result, values, name)
                for name in group.contenders
            ]
            size = size_text(row.size).replace("K", " Ki").replace("M", " Mi")
            title = row.kernel.replace("stream", "bandwidth")
            lines.append([f"{title}, {size}{' ' if size.isdigit() else ''}B", *cells])
        lines[0][0] = group.title
        yield from layout(lines, markdown=False)
