"""Draws docs/images/speed.svg from those rows of docs/benchmarks.md that have a target."""

import re
from pathlib import Path

from matplotlib import pyplot

DOCS = Path(__file__).parents[1] / "docs"
ROW = re.compile(r"(?m)^\| ([^|]+) \| [^|]+ \| ([^|]+) \| [^|]+ \| ([\d.,]+)× \| ([\d.]+)×")

rows = ROW.findall((DOCS / "benchmarks.md").read_text("utf-8"))[::-1]
labels = [f"{work}  (vs {peer})".replace("`", "") for work, peer, _, _ in rows]
ratios, targets = ([float(row[column].replace(",", "")) for row in rows] for column in (2, 3))
pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tallygram", "font.size": 8})
figure, axes = pyplot.subplots(figsize=(9, 0.24 * len(rows) + 0.8), layout="constrained")
colours = ["#0072b2" if r >= t else "#d55e00" for r, t in zip(ratios, targets, strict=True)]
axes.barh(labels, [ratio - 1 for ratio in ratios], left=1, color=colours)
axes.plot(targets, labels, "k|", markersize=11, label="Target")
axes.axvline(1, color="grey", linewidth=0.8)
axes.set(xscale="log", xlabel="Times as good as the peer; orange misses its target")
axes.xaxis.set_major_formatter("{x:g}×")
axes.margins(y=0.01)
axes.spines[["top", "right"]].set_visible(False)
axes.legend(frameon=False)
figure.savefig(DOCS / "images" / "speed.svg", metadata={"Date": None})
