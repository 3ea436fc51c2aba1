#!/usr/bin/env python3
"""Turns the yardstick's lines, on standard input, into Markdown tables and a chart."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

Results = dict[str, dict[str, dict[str, Any]]]  # by workload, then engine

# The figure, its heading, what it is divided by, and whether more is better.
FIGURES = [
    ("per_cpu_s", "Thousand records per CPU-second", 1000, True),
    ("per_cpu_s_with_broker", "The same with the broker's CPU", 1000, True),
    ("per_s", "Thousand records per second", 1000, True),
    ("peak_mib", "Peak memory, MiB", 1, False),
    ("first_output_s", "Launch to first output, s", 1, False),
    ("p99_ms", "p99 latency, ms", 1, False),
    ("restart_s", "Restart after `kill -9`, s", 1, False),
    ("restore_s", "Restart with no local state, s", 1, False),
]
COLOURS = ["#0b7285", "#adb5bd", "#e8b04b", "#c77d3a", "#868e96"]


def engines_of(results: Results) -> list[str]:
    return list(dict.fromkeys(engine for row in results.values() for engine in row))


def table(results: Results, figure: str, heading: str, unit: int, more_is_better: bool) -> str:
    measured = {engine for row in results.values() for engine, found in row.items() if figure in found}
    engines = [engine for engine in engines_of(results) if engine in measured]
    lines = []
    for workload, row in results.items():
        values = {engine: found[figure] for engine, found in row.items() if figure in found}
        peers = [value for engine, value in values.items() if engine != "millrace"]
        if not peers or "millrace" not in values:
            continue
        lead = values["millrace"] / max(peers) if more_is_better else min(peers) / values["millrace"]
        shown = {engine: f"{value / unit:,.0f}" if unit > 1 else f"{value:,}" for engine, value in values.items()}
        cells = [shown.get(engine, "") for engine in engines]
        # Rounded down, so that a miss never shows as a hit.
        lines.append(f"| `{workload}` | {' | '.join(cells)} | {int(lead * 100) / 100:.2f}x |")
    header = [f"| {heading} | {' | '.join(engines)} | lead over the best peer |", "| --- " * (len(engines) + 2) + "|"]
    return "\n".join(header + lines) + "\n" if lines else ""


def chart(results: Results) -> str:
    rows = {job: {name: it for name, it in row.items() if "per_cpu_s" in it} for job, row in results.items()}
    results = {job: row for job, row in rows.items() if row}
    engines = engines_of(results)
    most = max(found["per_cpu_s"] for row in results.values() for found in row.values())
    marks, y = ['<text x="12" y="22" font-weight="bold">Thousand records per CPU-second</text>'], 38
    for workload, row in results.items():
        marks.append(f'<text x="12" y="{y + 11}" font-weight="bold">{workload}</text>')
        for engine, found in row.items():
            width, colour = 480 * found["per_cpu_s"] / most, COLOURS[engines.index(engine)]
            marks.append(f'<rect x="100" y="{y}" width="{width:.0f}" height="13" fill="{colour}"/>')
            marks.append(f'<text x="{106 + width:.0f}" y="{y + 11}">{engine} {found["per_cpu_s"] / 1000:,.0f}</text>')
            y += 15
        y += 12
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{y}" font-family="sans-serif" font-size="12">'
    return "\n".join([svg, '<rect width="100%" height="100%" fill="white"/>', *marks, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chart", type=Path, help="where to write an SVG of records per CPU-second")
    args = parser.parse_args()
    results: Results = {}
    for found in map(json.loads, sys.stdin):
        workload, engine = found.pop("workload"), found.pop("engine")
        if not found.pop("right", True):
            sys.exit(f"{engine} gave wrong output on {workload}, so there is nothing to compare")
        known = results.setdefault(workload, {}).setdefault(engine, {})
        if known.keys() & found.keys():
            sys.exit(f"{engine} on {workload} is there twice; figures compare only within one run")
        known.update(found)
    print("\n".join(filter(None, (table(results, *figure) for figure in FIGURES))))
    if args.chart:
        args.chart.write_text(chart(results))


if __name__ == "__main__":
    main()
