"""A chart of numbered series, as SVG."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from xml.sax.saxutils import escape

_WIDTH, _HEIGHT = 900, 440
_LEFT, _RIGHT, _TOP, _BOTTOM = 64, 590, 48, 384
_OURS = ("#0b57d0", "#00838f", "#5e35b1", "#283593")
_OTHERS = ("#c75b00", "#8d6e00", "#b3261e", "#2e7d32", "#ad1457", "#5f6368", "#6d4c41")
_RADIUS = 9


class Series(NamedTuple):
    name: str
    points: Sequence[tuple[float, float]]
    ours: bool = False


class Axis(NamedTuple):
    title: str
    ticks: Sequence[float]
    label: str = "{:g}"
    logarithmic: bool = False

    def share(self, value: float) -> float:
        """How far along the axis a value lies. One that is off the axis is put at its end."""
        scale = math.log if self.logarithmic else float
        low, high = self.ticks[0], self.ticks[-1]
        return (scale(min(max(value, low), high)) - scale(low)) / (scale(high) - scale(low))


def ticks_up_to(largest: float) -> list[float]:
    largest = max(largest, 0.01)
    power = 10 ** math.floor(math.log10(largest / 6))
    step = next(power * size for size in (1, 2, 5, 10) if largest <= 7 * power * size)
    return [round(step * count, 6) for count in range(math.ceil(largest / step) + 1)]


def chart(title: str, x: Axis, y: Axis, series: Sequence[Series]) -> str:
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT}" '
        f'width="{_WIDTH}" height="{_HEIGHT}" role="img" font-family="sans-serif" font-size="13">',
        f"<title>{escape(title)}</title>",
        '<rect width="100%" height="100%" fill="#fff"/>',
        _text(_LEFT, 26, title, 'font-size="16" font-weight="bold"'),
        *_grid(x, y),
    ]
    # Ours are drawn last, on top.
    for number, one in reversed(list(enumerate(series, 1))):
        colours = _OURS if one.ours else _OTHERS
        colour = colours[sum(s.ours == one.ours for s in series[: number - 1]) % len(colours)]
        points = [(_across(x, a), _down(y, b)) for a, b in one.points]
        if len(points) > 1:
            path = " ".join(f"{a:.1f},{b:.1f}" for a, b in points)
            stroke = f'stroke="{colour}" stroke-width="{3 if one.ours else 1.5}"'
            parts.append(f'<polyline points="{path}" fill="none" {stroke}/>')
        legend = (_RIGHT + 30, _TOP + 24 * (number - 1) + _RADIUS)
        parts += (_marker(a, b, number, colour) for a, b in (*points, legend))
        weight = 'font-weight="bold"' if one.ours else ""
        parts.append(_text(legend[0] + 16, legend[1] + 4, one.name, weight))
    return "\n".join([*parts, "</svg>\n"])


def _grid(x: Axis, y: Axis) -> Iterator[str]:
    middle = 'text-anchor="middle"'
    for tick in x.ticks:
        yield f'<path d="M{_across(x, tick):.1f} {_TOP}V{_BOTTOM}" stroke="#e3e3e3"/>'
        yield _text(_across(x, tick), _BOTTOM + 24, x.label.format(tick), middle)
    for tick in y.ticks:
        yield f'<path d="M{_LEFT} {_down(y, tick):.1f}H{_RIGHT}" stroke="#e3e3e3"/>'
        yield _text(_LEFT - 12, _down(y, tick) + 4, y.label.format(tick), 'text-anchor="end"')
    yield _text((_LEFT + _RIGHT) / 2, _BOTTOM + 46, x.title, middle)
    yield _text(-(_TOP + _BOTTOM) / 2, 16, y.title, f'{middle} transform="rotate(-90)"')


def _across(axis: Axis, value: float) -> float:
    return _LEFT + axis.share(value) * (_RIGHT - _LEFT)


def _down(axis: Axis, value: float) -> float:
    return _BOTTOM - axis.share(value) * (_BOTTOM - _TOP)


def _marker(x: float, y: float, number: int, colour: str) -> str:
    circle = f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{_RADIUS}" fill="{colour}" stroke="#fff"/>'
    return circle + _text(x, y + 4, str(number), 'text-anchor="middle" font-size="11" fill="#fff"')


def _text(x: float, y: float, text: str, attributes: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {attributes}>{escape(text)}</text>'
