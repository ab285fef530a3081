"""Draws the output of `bench SUITE` as an SVG chart: chart.py < output > docs/speedups.svg"""

import math
import re
import sys

COLOURS = {"files": "#0b62a4", "loaded": "#e08a1e"}
TICKS = [0.5, 1, 2, 4, 8, 16]
LEFT, WIDTH, ROW = 150, 520, 14


def compute_x(speedup: float) -> float:
    """Returns the position of `speedup` on a logarithmic axis, clamped to its ends."""
    fraction = math.log(speedup / TICKS[0]) / math.log(TICKS[-1] / TICKS[0])
    return round(LEFT + WIDTH * min(max(fraction, 0), 1), 1)


def main() -> None:
    elements, y = [], 50
    speedups: dict[str, dict[str, float]] = {}
    for line in sys.stdin:
        if result := re.match(r"(\w+) +(files|loaded) .* speedup ([\d.]+)x", line):
            speedups.setdefault(result[1], {})[result[2]] = float(result[3])
        elif suite := re.match(r"(\w+): speedup", line):
            y += ROW
            elements.append(f'<text x="8" y="{y + 4}" font-weight="bold">{suite[1]}</text>')
            for query, modes in speedups.items():
                elements.append(f'<text x="{LEFT - 8}" y="{y + 4}" text-anchor="end">{query}</text>')
                elements.append(f'<path d="M{LEFT} {y}h{WIDTH}" stroke="#eee"/>')
                elements += [
                    f'<circle cx="{compute_x(speedup)}" cy="{y}" r="4" fill="{COLOURS[m]}"/>'
                    for m, speedup in modes.items()
                ]
                y += ROW
            speedups = {}
    size = f'width="{LEFT + WIDTH + 30}" height="{y}"'
    print(f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11">')
    print(f'<rect {size} fill="white"/>')
    legend = " and ".join(f'<tspan fill="{colour}">● {mode}</tspan>' for mode, colour in COLOURS.items())
    print(f'<text x="{LEFT}" y="18" font-size="13">The fastest peer\'s time over joinsh\'s: {legend}</text>')
    for tick in TICKS:
        print(f'<text x="{compute_x(tick)}" y="44" text-anchor="middle">{tick}×</text>')
        print(f'<path d="M{compute_x(tick)} 50V{y - 4}" stroke="{"#333" if tick == 1 else "#ccc"}"/>')
    print(*elements, "</svg>", sep="\n")


if __name__ == "__main__":
    main()
