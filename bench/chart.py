"""Draws the first table of docs/performance.md. Run it after a change to that table."""

import html
import math
import re
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
WIDTH, LABELS, BARS, ROW, TOP = 760, 330, 370, 20, 34  # in pixels
TICKS = [1, 2, 5, 10, 20, 50, 100]
# Readable on both a light and a dark page.
INK, BAR = "#7d8590", "#e8710a"


def speed_ups(page: str) -> dict[str, float]:
    """From each job of the first table to its CPU ratio."""
    table = re.findall(r"(?m)(?:^\|.*\n)+", page)[0]
    headings, _, *rows = [[cell.strip(" *") for cell in line.strip("|").split("|")] for line in table.splitlines()]
    column = headings.index("CPU ratio")
    return {row[0].replace("`", ""): float(row[column].removesuffix("x")) for row in rows}


def position(ratio: float) -> float:
    return LABELS + BARS * math.log(ratio) / math.log(TICKS[-1])


def text(x: float, y: float, anchor: str, words: str) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{html.escape(words)}</text>'


def chart(ratios: dict[str, float]) -> str:
    bottom = TOP + ROW * len(ratios)
    shapes = [text(LABELS, 14, "start", "Times less CPU than LLVM 22 (logarithmic)")]
    for tick in TICKS:
        shapes.append(f'<path d="M{position(tick):.0f} {TOP - 8}V{bottom}" stroke="{INK}" opacity="0.3"/>')
        shapes.append(text(position(tick), bottom + 14, "middle", f"{tick}x"))
    for number, (job, ratio) in enumerate(ratios.items()):
        y = TOP + ROW * number
        shapes.append(text(LABELS - 8, y + 11, "end", job))
        shapes.append(f'<rect x="{LABELS}" y="{y}" width="{position(ratio) - LABELS:.0f}" height="14" fill="{BAR}"/>')
        shapes.append(text(position(ratio) + 5, y + 11, "start", f"{ratio:g}x"))
    size = f'width="{WIDTH}" height="{bottom + 20}"'
    style = f'font-family="sans-serif" font-size="12" fill="{INK}"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>', *shapes, "</svg>\n"])


if __name__ == "__main__":
    (DOCS / "speed.svg").write_text(chart(speed_ups((DOCS / "performance.md").read_text())))
