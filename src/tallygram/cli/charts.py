"""Draws a trend: as sparklines for the terminal, or as a chart on matplotlib."""

import os

import numpy as np

from tallygram.cli.printing import Row
from tallygram.errors import check_choice, import_extra
from tallygram.runtime.files import absolute
from tallygram.runtime.outputs import check_new_file, new_file
from tallygram.store.trends import Trend

_BARS = "▁▂▃▄▅▆▇█"
_WIDTH = 50
_MARK = "tallygram trend"
_CREATOR_KEYS = {"svg": "Creator", "pdf": "Creator", "png": "Software"}


def sparklines(trend: Trend) -> tuple[list[str], list[list[Row]]]:
    """Each line is scaled to its own peak, which stands beside it."""
    rows: list[Row] = []
    for line in trend.series:
        values = np.array(line.timeseries)
        means = np.array([part.mean() for part in np.array_split(values, min(_WIDTH, len(values)))])
        heights = means - min(means.min(), 0)
        levels = np.rint(heights / (heights.max() or 1) * (len(_BARS) - 1)).astype(int)
        peak = (
            trend.years[np.where(trend.has_text, values, -np.inf).argmax()]
            if values.any()
            else None
        )
        rows.append(
            (line.ngram, "".join(_BARS[level] for level in levels), peak, float(values.max()))
        )
    unit = "frequency" if trend.is_frequency else "count"
    return ["ngram", f"{trend.years[0]}-{trend.years[-1]}", "peak", unit], [rows]


def plot(trend: Trend, path: str, force: bool) -> None:
    kind = os.path.splitext(path)[1].lower().lstrip(".")
    check_choice("kind of chart", kind, _CREATOR_KEYS)
    check_new_file(absolute(path), force, "a chart", _is_chart)
    figure = import_extra("matplotlib.figure", "plot").Figure(
        figsize=(9, 4.5), layout="constrained"
    )
    axes = figure.subplots()
    drawn = [axes.plot(trend.years, line.timeseries)[0] for line in trend.series]
    legend = axes.legend(drawn, [line.ngram for line in trend.series], frameon=False)
    for label in legend.get_texts():
        label.set_parse_math(False)  # "$" in a phrase is not TeX
    axes.set(xlabel="Year", ylabel="Frequency" if trend.is_frequency else "Count")
    axes.locator_params(axis="x", integer=True)
    axes.margins(x=0)
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    with new_file(absolute(path)) as file:
        figure.savefig(file, format=kind, dpi=150, metadata={_CREATOR_KEYS[kind]: _MARK})


def _is_chart(path: str) -> bool:
    with open(path, "rb") as file:
        return _MARK.encode() in file.read(1 << 24)
