"""Draws the manual's throughput plot: python benchmarks/plot_throughput.py FIGURES.json PICTURE.png"""

import json
import sys
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from boxjump.render.charts import COLOURS, save_chart, style_axes

PANELS = {"worlds": "Worlds in the batch (16 boxes each)", "boxes": "Boxes in a world"}
POLICIES = {"random": COLOURS[0], "crowd": COLOURS[1]}


def draw(report_path: str, picture_path: str) -> None:
    report = json.loads(Path(report_path).read_text())
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    figure.suptitle("Rotating boxes, one thread")
    panels = figure.subplots(1, 2, sharey=True)
    for axes, (section, label) in zip(panels, PANELS.items(), strict=True):
        sizes = [row[section] for row in report[section]]
        for policy, colour in POLICIES.items():
            rates = [1e3 / row[f"{policy}_ns_per_box"] for row in report[section]]
            axes.plot(sizes, rates, "o-", color=colour, label=policy)
        axes.set(xscale="log", xlabel=label, xticks=sizes)
        axes.xaxis.set(major_formatter=FuncFormatter(lambda size, _: f"{size:,.0f}"), minor_locator=NullLocator())
        style_axes(axes)
    panels[0].set(ylabel="Million box-steps a second", ylim=(0, None))
    panels[0].legend(frameon=False, loc="upper left")
    save_chart(figure, picture_path)


if __name__ == "__main__":
    draw(*sys.argv[1:])
