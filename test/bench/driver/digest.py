"""The top of docs/performance.md: what is faster, level and slower, for someone who runs jobs."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import geometric_mean

from . import headline, summary, table
from .headline import RatedRow, Summary
from .model import KIB, GroupResult, Headline

# A mean of several rows is steadier than one row, so it gets a fixed band, and not their noise.
LEVEL = 0.05
VERDICTS = ("faster", "level", "slower")
SUBJECTS: dict[str, str] = {
    Headline.NODE: "messages within one node",
    Headline.RINGS_OFF: "messages through UCX alone, which is the path that RDMA takes",
    Headline.TCP: "messages over TCP",
    Headline.NONBLOCKING: "nonblocking collectives",
    Headline.ONE_SIDED: "one-sided calls",
}
# By the ending of a group's name.
PATHS = {"": "One node", "ring-off": "UCX alone (rings off)", "tcp": "TCP"}


@dataclass(frozen=True)
class Traffic:
    """A line of the table: the rows with such a name, from `least` bytes and below `limit`."""

    title: str
    names: str
    least: int = 0
    limit: float = float("inf")

    def holds(self, row: RatedRow) -> bool:
        own = row.result.row
        return bool(re.match(self.names, own.name)) and self.least <= own.size < self.limit


TRAFFIC = (
    Traffic("Ping-pong, under 16 KiB", "latency", limit=16 * KIB),
    Traffic("Ping-pong, from 16 KiB", "latency", least=16 * KIB),
    Traffic("Message rate, under 16 KiB", "stream", limit=16 * KIB),
    Traffic("Bandwidth, from 16 KiB", "stream", least=16 * KIB),
    Traffic("Both ranks send at once", "exchange"),
    Traffic("Strided datatypes", r"strided-\d"),
    Traffic("Collectives", "barrier|allreduce|bcast|alltoall"),
    Traffic("Nonblocking collectives", "ibarrier|iallreduce|ibcast|ialltoall"),
    Traffic("One-sided put and get", r"(put|get)-\d+[KM]?$"),
    Traffic("One-sided accumulate and fetch-and-op", "accumulate|fetch-and-op"),
)


def verdict(ratio: float) -> str:
    """Of the ratio as it is printed, so that equal figures never get different words."""
    percent = round(100 * ratio) - 100
    return "level" if abs(percent) <= 100 * LEVEL else "faster" if percent < 0 else "slower"


def _change(ratio: float) -> str:
    percent = round(100 * ratio) - 100
    return (
        f"{abs(percent)}% {'less' if percent < 0 else 'more'} time" if percent else "the same time"
    )


def _means(summaries: list[Summary], width: int) -> Iterator[str]:
    for word in VERDICTS:
        parts = [
            f"{SUBJECTS[one.name]} ({_change(one.geometric_mean)})"
            for one in summaries
            if one.geometric_mean and verdict(one.geometric_mean) == word
        ]
        if parts:
            text = f"- ferry is **{word}** for {', and for '.join(parts)}."
            yield from textwrap.wrap(text, width, subsequent_indent="  ", break_on_hyphens=False)


def _counts(summaries: list[Summary], rows: list[RatedRow]) -> Iterator[str]:
    faster, level, slower = (sum(len(getattr(one, word)) for one in summaries) for word in VERDICTS)
    yield f"Those are means. Single tests: {faster} faster, {level} level and {slower} slower."
    if failed := [name for one in summaries for name in one.failed]:
        yield f"**ferry failed or timed out in {', '.join(failed)}.**"
    if slower:
        worst = max(rows, key=lambda row: max(row.ratios, default=0))
        ours, stock, _ = summary.times(worst, worst.worst)
        yield f"The worst is [{worst.name}](#rows): {ours} against {stock.partition(',')[0]}."


def _path(row: RatedRow) -> str:
    return max((ending for ending in PATHS if row.group.name.endswith(ending)), key=len)


def _cell(rows: list[RatedRow]) -> str:
    if any(row.failure for row in rows):
        return "**failed**"
    if not (ratios := [geometric_mean(row.ratios) for row in rows if row.ratios]):
        return ""
    mean = geometric_mean(ratios)
    text = f"{verdict(mean)}, {table.ratio_text(mean)}"
    return f"**{text}**" if verdict(mean) == "slower" else text


def _table(rows: list[RatedRow]) -> Iterator[str]:
    found = [["ferry's time over stock's", *PATHS.values()]]
    for traffic in TRAFFIC:
        own = [row for row in rows if traffic.holds(row)]
        cells = [_cell([row for row in own if _path(row) == path]) for path in PATHS]
        if any(cells):
            found.append([traffic.title, *cells])
    if len(found) > 1:
        yield from table.layout(found, markdown=True)


def lines(groups: list[GroupResult], width: int) -> Iterator[str]:
    if summaries := headline.summaries(groups):
        rows = headline.rated_rows([group for group in groups if group.headline])
        yield from (*_means(summaries, width), "")
        yield from textwrap.wrap(" ".join(_counts(summaries, rows)), width, break_on_hyphens=False)
        yield from ("", *_table(rows))
