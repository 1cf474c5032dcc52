"""The results as a bar chart in SVG: for each workload, speeds as multiples of the best peer's."""

from html import escape

from benchmarks.report import format_seconds
from benchmarks.workloads import SUBJECT

_WIDTH, _LABELS, _LONGEST_BAR = 760, 140, 430
_TOP, _BAR, _GAP = 44, 15, 12
_STYLE = """<style>
text { font: 11px sans-serif; fill: #334155 }
.name { font: bold 12px sans-serif; text-anchor: end }
.heading { font: bold 13px sans-serif }
.subject { fill: #2563eb } .peer { fill: #94a3b8 } .tensorflow { fill: #f59e0b }
line { stroke: #cbd5e1 }
</style>
<rect width="100%" height="100%" fill="white"/>"""


def _bars(outcome):
    """Each bar's class, label and speed."""
    peer, tensorflow = outcome.fastest(), outcome.fastest("tensorflow")
    kinds = {SUBJECT: "subject", peer: "peer"} | ({tensorflow: "tensorflow"} if tensorflow else {})
    return [
        (kind, f"{engine} {format_seconds(seconds)}", outcome.median(peer) / seconds)
        for engine, kind in kinds.items()
        for seconds in [outcome.median(engine)]
    ]


def draw(outcomes):
    """`outcomes` are by workload's name. Those with no engine to compare are left out."""
    groups = {name: _bars(outcome) for name, outcome in outcomes.items() if outcome.is_compared}
    scale = _LONGEST_BAR / max([1, *(speed for bars in groups.values() for *_, speed in bars)])
    shapes, y = [], _TOP
    for name, bars in groups.items():
        shapes.append(f'<text class="name" x="{_LABELS - 10}" y="{y + 11}">{escape(name)}</text>')
        for kind, label, speed in bars:
            size = f'width="{speed * scale:.1f}" height="{_BAR - 2}"'
            shapes.append(f'<rect class="{kind}" x="{_LABELS}" y="{y}" {size}/>')
            place = f'x="{_LABELS + max(speed, 1) * scale + 6:.1f}" y="{y + 11}"'
            shapes.append(f"<text {place}>{speed:.2f}x, {escape(label)}</text>")
            y += _BAR
        y += _GAP
    parity = f"{_LABELS + scale:.1f}"
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{y}">',
            _STYLE,
            f'<text class="heading" x="{_LABELS}" y="22">'
            "Speed, as a multiple of the fastest other engine's (longer is better)</text>",
            f'<line x1="{parity}" x2="{parity}" y1="{_TOP - 6}" y2="{y - _GAP + 4}"/>',
            *shapes,
            "</svg>\n",
        ]
    )
