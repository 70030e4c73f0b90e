"""Plots modelled against measured times from reports of `systole validate --json`, and prints each group's errors.

It needs matplotlib. A group's odd rows are its first, third and so on.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from statistics import mean
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

Row = dict[str, Any]
FEWEST_TO_HALVE = 20


def table_row(group: str, rows: list[Row]) -> str:
    errors = [row["error"] for row in rows]
    sizes = [abs(error) for error in errors]
    halves = [f"{mean(sizes[first::2]):.1%}" if len(rows) >= FEWEST_TO_HALVE else "" for first in (0, 1)]
    cells = [f"`{group}`", str(len(rows)), f"{mean(sizes):.1%}", *halves, f"{max(sizes):.0%}", f"{mean(errors):+.1%}"]
    return f"| {' | '.join(cells)} |".replace("| -", "| −")


def draw(axes: Axes, groups: dict[str, list[Row]]) -> None:
    times = [row[key] for rows in groups.values() for row in rows for key in ("measured_us", "modelled_us")] or [1]
    ends = (min(times) / 1.5, max(times) * 1.5)
    axes.fill_between(ends, [0.9 * us for us in ends], [1.1 * us for us in ends], color="0.8", label="±10%")
    for group, rows in groups.items():
        axes.scatter([row["measured_us"] for row in rows], [row["modelled_us"] for row in rows], s=9, label=group)
    axes.set(xscale="log", yscale="log", xlim=ends, ylim=ends, xlabel="measured, µs", ylabel="modelled, µs")
    axes.legend(fontsize="small")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", type=Path)
    parser.add_argument("reports", type=Path, nargs="+")
    arguments = parser.parse_args()
    groups: dict[str, list[Row]] = defaultdict(list)
    for report in arguments.reports:
        for row in json.loads(report.read_text())["rows"]:
            groups[row["group"]].append(row)

    print("| Group | Rows | Mean | Odd rows | Even rows | Worst | Bias |\n" + "|---" * 7 + "|")
    for group, rows in groups.items():
        print(table_row(group, rows))
    figure = Figure(figsize=(11, 5.5), layout="constrained")
    for axes, tpus in zip(figure.subplots(1, 2), (True, False)):
        draw(axes, {group: rows for group, rows in groups.items() if group.startswith("tpu") == tpus})
    figure.savefig(arguments.image, dpi=100, metadata={"Software": None})


if __name__ == "__main__":
    main()
