"""A sweep's curves as SVG, with one panel per placement of the cores."""

import math
import pathlib
from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree.ElementTree import Element, ElementTree, SubElement

from .compare import at, medians, placements
from .model import GroupResult, size_text

Curves = dict[str, list[tuple[int, float]]]

# Kernel: file name, title, and whether the curve is a rate.
FIGURES = {
    "latency": ("latency", "One-way latency, µs", False),
    "stream": ("bandwidth", "Bandwidth, GB/s", True),
    "both-ways": ("both-ways", "Bandwidth each way, both ways at once, GB/s", True),
}
COLOURS = ("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#555555")
WIDTH, HEIGHT, LEFT, TOP, GAP = 400, 280, 52, 56, 24


def _add(parent: Element, tag: str, text: str | None = None, **attributes: object) -> None:
    values = {
        name.replace("_", "-"): f"{value:.1f}" if isinstance(value, float) else str(value)
        for name, value in attributes.items()
    }
    SubElement(parent, tag, values).text = text


def _octave(size: int) -> float:
    """0 B sits one step to the left of 1 B."""
    return math.log2(size) if size else -1.0


@dataclass(frozen=True)
class Axes:
    left: int
    smallest: int
    largest: int
    low: float
    high: float
    logarithmic: bool

    def x(self, size: int) -> float:
        span = _octave(self.largest) - _octave(self.smallest) or 1
        return self.left + WIDTH * (_octave(size) - _octave(self.smallest)) / span

    def y(self, value: float) -> float:
        if self.logarithmic:
            return TOP + HEIGHT * math.log(self.high / value) / math.log(self.high / self.low)
        return TOP + HEIGHT * (1 - value / self.high)

    def ticks(self) -> list[float]:
        if self.logarithmic:
            powers = range(math.ceil(math.log10(self.low)), math.floor(math.log10(self.high)) + 1)
            return [10.0**power for power in powers]
        decade = 10.0 ** math.floor(math.log10(self.high / 5))
        step = next(decade * times for times in (1, 2, 5, 10) if self.high / (decade * times) <= 7)
        return [step * i for i in range(int(self.high / step) + 1)]


def _panel(svg: Element, axes: Axes, title: str, curves: Curves, colours: dict[str, str]) -> None:
    right, bottom = axes.left + WIDTH, TOP + HEIGHT
    _add(svg, "text", title, x=axes.left, y=TOP - 8)
    for value in axes.ticks():
        y = axes.y(value)
        _add(svg, "line", x1=axes.left, x2=right, y1=y, y2=y, stroke="#ddd")
        _add(svg, "text", f"{value:g}", x=axes.left - 6, y=y + 4, text_anchor="end")
    for size in (16**power for power in range(8)):
        if axes.smallest <= size <= axes.largest:
            x = axes.x(size)
            _add(svg, "line", x1=x, x2=x, y1=TOP, y2=bottom, stroke="#ddd")
            _add(svg, "text", size_text(size), x=x, y=bottom + 16, text_anchor="middle")
    _add(svg, "rect", x=axes.left, y=TOP, width=WIDTH, height=HEIGHT, fill="none", stroke="#888")
    middle = axes.left + WIDTH // 2
    _add(svg, "text", "message size, bytes", x=middle, y=bottom + 34, text_anchor="middle")
    for name, curve in curves.items():
        points = " ".join(f"{axes.x(size):.1f},{axes.y(value):.1f}" for size, value in curve)
        _add(svg, "polyline", points=points, fill="none", stroke=colours[name], stroke_width=2)
        for size, value in curve:
            _add(svg, "circle", cx=axes.x(size), cy=axes.y(value), r=2, fill=colours[name])


def _figure(title: str, panels: dict[str, Curves], colours: dict[str, str], rate: bool) -> Element:
    points = [point for curves in panels.values() for curve in curves.values() for point in curve]
    sizes, values = zip(*points, strict=True)
    width, height = len(panels) * (LEFT + WIDTH) + GAP, TOP + HEIGHT + 46
    svg = Element(
        "svg",
        {"font-family": "sans-serif", "font-size": "12", "viewBox": f"0 0 {width} {height}"},
        xmlns="http://www.w3.org/2000/svg",
        width=str(width),
        height=str(height),
    )
    _add(svg, "rect", width=width, height=height, fill="white")
    _add(svg, "text", title, x=LEFT, y=22, font_size=15, font_weight="bold")
    for i, (placement, curves) in enumerate(panels.items()):
        left = LEFT + i * (LEFT + WIDTH)
        axes = Axes(left, min(sizes), max(sizes), min(values) / 1.3, max(values) * 1.1, not rate)
        _panel(svg, axes, "" if placement == "any" else f"cores {placement}", curves, colours)
        for j, name in enumerate(curves):
            _add(svg, "text", name, x=left + 10, y=TOP + 18 + 16 * j, fill=colours[name])
    return svg


def has_curves(group: GroupResult) -> bool:
    return group.is_sweep or (group.name == "node" and bool(group.twins))


def draw(
    group: GroupResult, folder: pathlib.Path, leave_out: tuple[str, ...] = ()
) -> Iterator[pathlib.Path]:
    names = [name for name in group.contenders if name not in (*group.twins[1:], *leave_out)]
    colours = {name: COLOURS[i % len(COLOURS)] for i, name in enumerate(names)}
    for kernel, (stem, title, rate) in FIGURES.items():
        panels: dict[str, Curves] = {}
        for placement in placements(group):
            for name in names:
                for result in group.results:
                    seconds = medians(at(result, placement)).get(name)
                    if result.row.kernel == kernel and seconds is not None:
                        size = result.row.size
                        value = size / seconds / 1e9 if rate else seconds * 1e6
                        if value > 0:
                            curves = panels.setdefault(placement, {})
                            curves.setdefault(name, []).append((size, value))
        if panels:
            # A placement that the cores had only for a moment gives a few stray points.
            points = {place: sum(map(len, curves.values())) for place, curves in panels.items()}
            most = max(points.values())
            panels = {place: one for place, one in panels.items() if 2 * points[place] >= most}
            path = folder / f"{group.name}-{stem}.svg"
            ElementTree(_figure(title, panels, colours, rate)).write(path, encoding="utf-8")
            yield path
