"""Writes a run into docs/performance.md, between the page's marks, and redraws its figures."""

import itertools
import pathlib
import re
import shutil
import tempfile
import textwrap
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from . import digest, headline, plot, summary, table
from .headline import RatedRow, Summary
from .model import BASELINE, GroupResult, size_text

BLOCK = re.compile(r"(<!-- bench: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
BLOCKS = ("digest", "machine", "headline", "verdicts", "tables", "programs")
PROGRAMS = (
    *("apps", "apps-one-sided", "oversubscribed", "beside-rings", "beside-rings-tcp", "mixed"),
    *("overlap", "overlap-ring-off", "overlap-tcp"),
)
LEAST_SIZES = 3  # of a kernel, for a line in the table by size
WIDTH = 100


def check(page: pathlib.Path) -> None:
    """Raises OSError or ValueError if the page cannot take a run."""
    found = {block[2] for block in BLOCK.finditer(page.read_text())}
    if found != set(BLOCKS):
        raise ValueError(f"it needs exactly these marks, as <!-- bench: NAME -->: {BLOCKS}")


def _machine(machine: dict[str, Any], groups: list[GroupResult]) -> Iterator[str]:
    jobs = (job for group in groups for job in group.components.values())
    ucx = next((f" and UCX {job['ucx']}" for job in jobs if "ucx" in job), "")
    mpi = machine["mpirun"].rpartition(" ")[2]
    *placements, _ = table.totals(groups)
    text = f"Measured on {machine['cpus']} CPUs of {machine['cpu']}, with Open MPI {mpi}{ucx}."
    yield from textwrap.wrap(" ".join([text, *placements]), WIDTH)


def _stem(row: RatedRow) -> str:
    return row.name.removesuffix(f"-{size_text(row.result.row.size)}")


def _by_stem(rows: Iterable[RatedRow]) -> dict[str, list[RatedRow]]:
    stems: dict[str, list[RatedRow]] = {}
    for row in rows:
        stems.setdefault(_stem(row), []).append(row)
    return {stem: sorted(own, key=lambda row: row.result.row.size) for stem, own in stems.items()}


def _size_ranges(rows: list[RatedRow], chosen: list[str]) -> Iterator[str]:
    for among, run in itertools.groupby(rows, lambda row: row.name in chosen):
        first, *rest = (size_text(row.result.row.size) for row in run)
        if among:
            yield f"{first} to {rest[-1]}" if rest else first


def _in_short(rows: list[RatedRow], chosen: list[str]) -> Iterator[str]:
    """Names a group whose rows are all chosen, and elsewhere kernels with ranges of sizes."""
    for group, members in itertools.groupby(rows, lambda row: row.group.name):
        own = list(members)
        if all(row.name in chosen for row in own):
            yield f"all of `{group}`"
            continue
        parts = []
        for stem, sizes in _by_stem(own).items():
            if len(sizes) == 1 and sizes[0].name in chosen:
                parts.append(sizes[0].result.row.name)
            elif ranges := ", ".join(_size_ranges(sizes, chosen)):
                parts.append(f"{stem.partition('/')[2]} ({ranges})")
        if parts:
            yield f"in `{group}`, {', '.join(parts)}"


def _rows_of(one: Summary, groups: list[GroupResult]) -> list[RatedRow]:
    return headline.rated_rows([group for group in groups if group.headline == one.name])


def _verdicts(groups: list[GroupResult]) -> Iterator[str]:
    summaries = headline.summaries(groups)
    kinds: dict[str, Callable[[Summary], list[str]]] = {
        "Faster": lambda one: one.faster,
        "Level": lambda one: one.level,
        "Slower": lambda one: one.slower,
        "Failed or timed out": lambda one: one.failed,
    }
    total = sum(len(names(one)) for names in kinds.values() for one in summaries)
    for kind, names in kinds.items():
        if count := sum(len(names(one)) for one in summaries):
            yield f"**{kind}**, in {count} of {total} rows:"
            yield ""
            for one in summaries:
                if text := "; ".join(_in_short(_rows_of(one, groups), names(one))):
                    yield from textwrap.wrap(
                        f"- {one.name}: {text}.",
                        WIDTH,
                        subsequent_indent="  ",
                        break_on_hyphens=False,
                    )
            yield ""


def _ratios(row: RatedRow, slower: list[str]) -> str:
    text = row.failure or " / ".join(map(table.ratio_text, row.ratios))
    return f"**{text}**" if row.name in slower or row.failure else text


def _by_size(stems: dict[str, list[RatedRow]], slower: list[str]) -> Iterator[str]:
    sizes = sorted({row.result.row.size for rows in stems.values() for row in rows})
    lines = [["Ratio, by bytes", *map(size_text, sizes)]]
    for stem, rows in stems.items():
        cells = {row.result.row.size: _ratios(row, slower) for row in rows}
        lines.append([stem, *(cells.get(size, "") for size in sizes)])
    yield from table.layout(lines, markdown=True)


def _by_row(rows: list[RatedRow], slower: list[str]) -> Iterator[str]:
    lines = [["Row", "ferry", "Faster stock", "Ratio", "Target", "Stock that did not finish"]]
    for row in rows:
        ours, stock, _ = summary.times(row, row.worst)
        target = table.target_text(row.result.row, row.worst.target)
        missed = ", missed" if any(one.met is False for one in row.comparisons) else ""
        failed = [name for name in row.group.references if row.result.failure(name)]
        lines.append(
            [row.name, ours, stock, _ratios(row, slower), target + missed, ", ".join(failed)]
        )
    yield from table.layout(lines, markdown=True)


def _tables(groups: list[GroupResult]) -> Iterator[str]:
    for one in headline.summaries(groups):
        rows = _rows_of(one, groups)
        stems = {stem: own for stem, own in _by_stem(rows).items() if len(own) >= LEAST_SIZES}
        listed = [row for row in rows if _stem(row) not in stems or row.result.row.target]
        yield from (f"### {one.name}", "")
        if stems:
            yield from (*_by_size(stems, one.slower), "")
        if listed:
            yield from (*_by_row(listed, one.slower), "")


def _programs(groups: list[GroupResult]) -> Iterator[str]:
    if rows := headline.rated_rows([group for group in groups if group.name in PROGRAMS]):
        yield from _by_row(rows, [])


def _redraw(groups: list[GroupResult], figures: pathlib.Path) -> None:
    """From the sweep if the run has one, because that has more sizes."""
    named = {group.name: group for group in groups}
    if (group := named.get("sweep") or named.get("node")) is None:
        return
    figures.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        for path in plot.draw(group, pathlib.Path(folder), leave_out=(BASELINE,)):
            curve = path.stem.removeprefix(f"{group.name}-")
            if curve in ("latency", "bandwidth"):
                shutil.copyfile(path, figures / f"sweep-{curve}.svg")


def update(page: pathlib.Path, machine: dict[str, Any], groups: list[GroupResult]) -> None:
    """Every block is replaced, so that the page never mixes runs."""
    blocks = {
        "digest": digest.lines(groups, WIDTH),
        "machine": _machine(machine, groups),
        "verdicts": _verdicts(groups),
        "headline": summary.overview(groups, markdown=True),
        "tables": _tables(groups),
        "programs": _programs(groups),
    }

    def filled(block: re.Match[str]) -> str:
        text = "\n".join(blocks[block[2]]).strip() or "Not measured in this run."
        return f"{block[1]}\n{text}\n\n{block[3]}"

    page.write_text(BLOCK.sub(filled, page.read_text()))
    _redraw(groups, page.parent / "figures")
