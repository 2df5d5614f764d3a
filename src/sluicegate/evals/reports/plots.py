"""Draw plots as inline SVG. Colours come from the page's style sheet, by class."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from html import escape

from sluicegate.evals.reports.document import Bar, BarPlot, HeatMap, LinePlot, Plot, Series
from sluicegate.evals.reports.formatting import plain

_WIDTH = 480
_COLOURS = 8
_CHARACTER = 6.6  # the mean width of a label's character, in the drawing's units


@dataclass(frozen=True)
class _Axis:
    """Maps values from `low` to `high` onto positions from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float

    def at(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low)
        return round(self.start + min(max(share, 0), 1) * (self.end - self.start), 1)

    def ticks(self, *, whole: bool = False) -> list[float]:
        step = _step(self.high - self.low)
        step = max(step, 1) if whole else step
        first, last = math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9)
        return [count * step for count in range(first, last + 1)]


def draw(plot: Plot) -> str:
    """Return the plot as an HTML figure with its title and legend."""
    if isinstance(plot, LinePlot):
        body = _lines(plot) + _legend([series.name for series in plot.series])
    elif isinstance(plot, BarPlot):
        body = _bars(plot) + _legend(_distinct(bar.group for bar in plot.bars))
    else:
        body = _heat(plot)
    wide = ' class="wide"' if isinstance(plot, HeatMap) and len(plot.columns) > 6 else ""
    return f"<figure{wide}><figcaption>{_safe(plot.title)}</figcaption>{body}</figure>"


def _lines(plot: LinePlot) -> str:
    points = [point for series in plot.series for point in series.points]
    xs = [x for x, _ in points]
    x = _Axis(*_span(plot.x_range or xs), 56, _WIDTH - 16)
    y = _Axis(*_span(plot.y_range or _padded([y for _, y in points])), 280, 10)
    parts = []
    for tick in x.ticks(whole=x.high - x.low > 1 and all(value % 1 == 0 for value in xs)):
        parts.append(_line(x.at(tick), y.start, x.at(tick), y.end, "grid"))
        parts.append(_text(x.at(tick), y.start + 14, f"{tick:g}", "middle muted"))
    for tick in y.ticks():
        parts.append(_line(x.start, y.at(tick), x.end, y.at(tick), "grid"))
        parts.append(_text(x.start - 8, y.at(tick), f"{tick:g}", "end muted"))
    if plot.diagonal:
        parts.append(_line(x.start, y.start, x.end, y.end, "guide"))
    parts.extend(_curve(series, x, y, index) for index, series in enumerate(plot.series))
    parts.append(_text((x.start + x.end) / 2, 314, plot.x_label, "middle"))
    parts.append(f'<g transform="rotate(-90)">{_text(-145, 10, plot.y_label, "middle")}</g>')
    return _svg(plot.title, _WIDTH, 324, parts)


def _curve(series: Series, x: _Axis, y: _Axis, index: int) -> str:
    # Points that fall on the same spot are drawn once, which keeps long curves small.
    spots = list(dict.fromkeys((x.at(a), y.at(b)) for a, b in series.points))
    if not spots:
        return ""
    moves = "".join(f"H{a}V{b}" if series.step else f"L{a} {b}" for a, b in spots[1:])
    dots = [f'<circle cx="{a}" cy="{b}" r="3"/>' for a, b in spots] if len(spots) <= 12 else []
    path = f'<path d="M{spots[0][0]} {spots[0][1]}{moves}"/>'
    return f'<g class="curve c{index % _COLOURS}">{path}{"".join(dots)}</g>'


def _bars(plot: BarPlot) -> str:
    labels = _distinct(bar.label for bar in plot.bars)
    groups = _distinct(bar.group for bar in plot.bars)
    values = [v for bar in plot.bars for v in (bar.value, bar.low, bar.high) if v is not None]
    x = _Axis(*_span(_padded(values)), _margin(labels), _WIDTH - 56)
    marks: list[str] = []
    top = 6.0
    for label in labels:
        bars = [bar for bar in plot.bars if bar.label == label]
        marks.append(_label(x.start - 8, top + 9 * len(bars), label, 26))
        for bar in bars:
            marks.extend(_bar(bar, x, top + 9, groups.index(bar.group)))
            marks.append(_text(_WIDTH - 2, top + 9, plot.show(bar.value), "end"))
            top += 18
        top += 8
    grid = []
    for tick in x.ticks():
        grid.append(_line(x.at(tick), 0, x.at(tick), top, "grid"))
        name = f"{tick * 100:g}%" if plot.percent else f"{tick:g}"
        grid.append(_text(x.at(tick), top + 12, name, "middle muted"))
    return _svg(plot.title, _WIDTH, top + 22, grid + marks)


def _bar(bar: Bar, x: _Axis, middle: float, index: int) -> Iterator[str]:
    if bar.value is None:
        return
    left, right = sorted((x.at(0), x.at(bar.value)))
    yield (
        f'<rect class="bar c{index % _COLOURS}" x="{left}" y="{middle - 7}" '
        f'width="{max(right - left, 1):.1f}" height="14" rx="2"/>'
    )
    if bar.low is not None and bar.high is not None:
        yield _line(x.at(bar.low), middle, x.at(bar.high), middle, "interval")
        for end in (x.at(bar.low), x.at(bar.high)):
            yield _line(end, middle - 4, end, middle + 4, "interval")


def _heat(plot: HeatMap) -> str:
    left, count = _margin(plot.rows), max(len(plot.columns), 1)
    width = max(_WIDTH if count <= 6 else 2 * _WIDTH, left + 44 * count + 60)
    longest = max(map(len, plot.columns), default=0) * _CHARACTER
    slanted = longest > (width - left) / count - 6
    size = (width - left - (60 if slanted else 0)) / count
    top = 20 + (min(longest, 22 * _CHARACTER) * 0.65 if slanted else 4)
    shade = _Axis(*_span(plot.value_range), 6, 100)
    parts = []
    for column, name in enumerate(plot.columns):
        turn = " rotate(-40)" if slanted else ""
        label = _label(0, 0, name, 22 if slanted else 80, "" if slanted else "middle")
        place = f"translate({left + (column + 0.5) * size:.1f} {top - 10:.1f}){turn}"
        parts.append(f'<g transform="{place}">{label}</g>')
    for row, (name, values) in enumerate(zip(plot.rows, plot.values, strict=True)):
        parts.append(_label(left - 8, top + row * 28 + 13, name, 26))
        for column, value in enumerate(values):
            parts.append(_tile(left + column * size, top + row * 28, size, value, shade))
    return _svg(plot.title, width, top + 28 * len(plot.rows), parts)


def _tile(x: float, y: float, width: float, value: float | None, shade: _Axis) -> str:
    box = f'x="{x:.1f}" y="{y:.1f}" width="{width - 2:.1f}" height="26" rx="3"'
    middle = (x + width / 2 - 1, y + 13)
    if value is None:
        return f'<rect class="empty" {box}/>' + _text(*middle, "n/a", "middle muted")
    opacity = shade.at(value) / 100
    number = str(value) if isinstance(value, int) else f"{value:.2f}"
    text = _text(*middle, number, "middle inverse" if opacity > 0.6 else "middle")
    return f'<rect class="tile" {box} fill-opacity="{opacity:.2f}"/>{text}'


def _step(span: float) -> float:
    """A round distance between ticks that gives about five of them."""
    unit = 10.0 ** math.floor(math.log10(span / 5))
    return next(unit * factor for factor in (1, 2, 5, 10) if span / (unit * factor) < 6.5)


def _span(values: Sequence[float]) -> tuple[float, float]:
    low, high = min(values, default=0), max(values, default=1)
    return (low, high) if high > low else (low, low + 1)


def _padded(values: Sequence[float]) -> tuple[float, float]:
    """A range that includes zero and ends on ticks."""
    low, high = _span([0, *values])
    step = _step(high - low)
    return math.floor(low / step + 1e-9) * step, math.ceil(high / step - 1e-9) * step


def _margin(labels: Sequence[str]) -> float:
    return 14 + min(max(map(len, labels), default=0), 26) * _CHARACTER


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))


def _safe(text: str) -> str:
    return escape(plain(text))


def _label(x: float, y: float, text: str, limit: int, style: str = "end") -> str:
    """A name that may be too long for its margin; pointing at it shows the whole."""
    short = text if len(text) <= limit else text[: limit - 1] + "\N{HORIZONTAL ELLIPSIS}"
    return f"<g><title>{_safe(text)}</title>{_text(x, y, short, style)}</g>"


def _text(x: float, y: float, text: str, style: str) -> str:
    return f'<text class="{style}" x="{x:.1f}" y="{y:.1f}">{_safe(text)}</text>'


def _line(x1: float, y1: float, x2: float, y2: float, style: str) -> str:
    return f'<line class="{style}" x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}"/>'


def _legend(names: Sequence[str]) -> str:
    keys = (
        f'<li><i class="c{index % _COLOURS}"></i>{_safe(name)}</li>'
        for index, name in enumerate(names)
        if name
    )
    return f'<ul class="legend">{"".join(keys)}</ul>' if any(names) else ""


def _svg(title: str, width: float, height: float, parts: Sequence[str]) -> str:
    frame = f'viewBox="0 0 {width:.0f} {height:.0f}" role="img" aria-label="{_safe(title)}"'
    return f"<svg {frame}>{''.join(parts)}</svg>"
