"""Draws boxes and their edges as SVG."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from xml.sax.saxutils import escape

from tensorbrook._src.cli.dataflow import Box
from tensorbrook._src.cli.layout import Layout, arrange
from tensorbrook._src.cli.terminal import printable

_MARGIN, _BOX_HEIGHT, _LAYER_HEIGHT = 20, 38, 66
_LONGEST_LABEL = 40
# The widths of a character in the two sizes of the fixed-width font.
_TITLE_CHARACTER, _DETAIL_CHARACTER = 7.3, 6.1
_PREAMBLE = """<style>
text { font: 10px monospace; text-anchor: middle; fill: #475569 }
text.title { font: bold 12px monospace; fill: #0f172a }
.edge { fill: none; stroke: #64748b; marker-end: url(#arrow) }
.op { fill: #f8fafc; stroke: #94a3b8 }
.scope { fill: #e0e7ff; stroke: #6366f1 }
.input { fill: #dcfce7; stroke: #16a34a }
.output { fill: #ffedd5; stroke: #ea580c }
</style>
<marker id="arrow" refX="7" refY="3.5" markerWidth="7" markerHeight="7" orient="auto">
<path d="M0,0 L7,3.5 L0,7 z" fill="#64748b"/></marker>
<rect width="100%" height="100%" fill="white"/>"""


def _label(text: str) -> str:
    text, half = printable(text), _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}"


def _width(box: Box) -> float:
    title, detail = len(_label(box.title)), len(_label(box.detail))
    return max(title * _TITLE_CHARACTER, detail * _DETAIL_CHARACTER) + 20


def _middle(layout: Layout, place: int) -> tuple[float, float]:
    top = layout.layers[place] * _LAYER_HEIGHT
    return _MARGIN + layout.centres[place], _MARGIN + top + _BOX_HEIGHT / 2


def _edge(layout: Layout, route: Sequence[int]) -> str:
    """Curves between layers, and runs straight through them."""
    points = [_middle(layout, place) for place in route]
    half = _BOX_HEIGHT / 2 if points[-1][1] > points[0][1] else -_BOX_HEIGHT / 2
    steps = []
    for (x0, y0), (x1, y1) in itertools.pairwise(points):
        middle = (y0 + y1) / 2
        steps.append(
            f"{x0:.0f},{y0 + half} C{x0:.0f},{middle} {x1:.0f},{middle} {x1:.0f},{y1 - half}"
        )
    return f'<path class="edge" d="M{" L".join(steps)}"/>'


def _shape(box: Box, x: float, y: float) -> str:
    width = _width(box)
    return (
        f"<g><title>{escape(printable(f'{box.title} ({box.detail})'))}</title>"
        f'<rect class="{box.kind}" x="{x - width / 2:.0f}" y="{y - _BOX_HEIGHT / 2}" '
        f'width="{width:.0f}" height="{_BOX_HEIGHT}" rx="6"/>'
        f'<text class="title" x="{x:.0f}" y="{y - 3}">{escape(_label(box.title))}</text>'
        f'<text x="{x:.0f}" y="{y + 11}">{escape(_label(box.detail))}</text></g>'
    )


def as_svg(boxes: Sequence[Box], title: str) -> str:
    widths = list(map(_width, boxes))
    layout = arrange([box.parents for box in boxes], widths)
    extents = itertools.zip_longest(layout.centres, widths, fillvalue=0.0)
    width = round(max((centre + own / 2 for centre, own in extents), default=0) + 2 * _MARGIN)
    height = max(layout.layers, default=0) * _LAYER_HEIGHT + _BOX_HEIGHT + 2 * _MARGIN
    size = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size}>',
        f"<title>{escape(printable(title))}</title>",
        _PREAMBLE,
        *(_edge(layout, route) for route in layout.routes),
        *(_shape(box, *_middle(layout, place)) for place, box in enumerate(boxes)),
        "</svg>\n",
    ]
    return "\n".join(lines)
