"""Draws the plot in docs/performance.md: python benchmarks/plot_throughput.py FIGURES.json PICTURE.png"""

import json
import sys
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from boxjump.files import atomic_write

PANELS = {"worlds": "Worlds in the batch (16 boxes each)", "boxes": "Boxes in a world"}
COLOURS = {"random": "#2563c9", "crowd": "#d9541e"}


def draw(report_path: str, picture_path: str) -> None:
    report = json.loads(Path(report_path).read_text())
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    figure.suptitle("Rotating boxes, one thread")
    panels = figure.subplots(1, 2, sharey=True)
    for axes, (section, label) in zip(panels, PANELS.items(), strict=True):
        sizes = [row[section] for row in report[section]]
        for policy, colour in COLOURS.items():
            rates = [1e3 / row[f"{policy}_ns_per_box"] for row in report[section]]
            axes.plot(sizes, rates, "o-", color=colour, label=policy)
        axes.set(xscale="log", xlabel=label, xticks=sizes)
        axes.xaxis.set(major_formatter=FuncFormatter(lambda size, _: f"{size:,.0f}"), minor_locator=NullLocator())
        axes.grid(alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set(ylabel="Million box-steps a second", ylim=(0, None))
    panels[0].legend(frameon=False)
    with atomic_write(picture_path) as file:
        figure.savefig(file, format="png", dpi=100)


if __name__ == "__main__":
    draw(*sys.argv[1:])
