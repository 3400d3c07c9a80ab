"""Draws a trend: as sparklines for the terminal, or as a chart on matplotlib."""

import os
from typing import Any

import numpy as np

from tallygram.cli.rows import Row
from tallygram.errors import check_choice, import_extra
from tallygram.files.outputs import check_new_file, new_file
from tallygram.files.paths import absolute
from tallygram.store.trends.frequencies import Trend

_BARS = "▁▂▃▄▅▆▇█"
_WIDTH = 50
_MARK = "tallygram trend"
_CREATOR_KEYS = {"svg": "Creator", "pdf": "Creator", "png": "Software"}


def sparklines(trend: Trend) -> tuple[list[str], list[list[Row]]]:
    """Each line is scaled to its own peak, which stands beside it. A gap is blank."""
    rows: list[Row] = []
    scale = 1e6 if _unit(trend) == "frequency" else 1
    for line, counts in zip(trend.series, trend.counts, strict=True):
        count = None if None in counts else sum(filter(None, counts))
        values = np.ma.masked_invalid(np.array(line.timeseries, float))
        if not values.count():
            rows.append((line.ngram, "", None, None, count))
            continue
        parts: Any = np.array_split(values, min(_WIDTH, len(values)))
        means = np.array([part.mean() if part.count() else np.nan for part in parts])
        heights = means - min(np.nanmin(means), 0)
        levels = np.rint(heights / (np.nanmax(heights) or 1) * (len(_BARS) - 1))
        bars = "".join(" " if np.isnan(level) else _BARS[int(level)] for level in levels)
        # Smoothing carries a peak into the empty years beside it.
        place = np.where(trend.has_text, values.filled(-np.inf), -np.inf).argmax()
        peak = trend.years[place] if values.any() else None
        rows.append((line.ngram, bars, peak, scale * float(values.max()), count))
    span, unit = f"{trend.years[0]}-{trend.last_year}", "per_million" if scale > 1 else _unit(trend)
    return ["ngram", span, "peak", unit, "total"], [rows]


def _unit(trend: Trend) -> str:
    return trend.units[0] if len(set(trend.units)) == 1 else "value"


def plot(trend: Trend, path: str, force: bool) -> None:
    kind = os.path.splitext(path)[1].lower().lstrip(".")
    check_choice("kind of chart", kind, _CREATOR_KEYS)
    check_new_file(absolute(path), force, "a chart", _is_chart)
    figure = import_extra("matplotlib.figure", "plot").Figure(
        figsize=(9, 4.5), layout="constrained"
    )
    axes = figure.subplots()
    drawn, is_rate = [], _unit(trend) == "frequency"
    for line in trend.series:
        values = np.array(line.timeseries, float) * (1e6 if is_rate else 1)
        # A year between two gaps has no line to show it.
        is_gap = np.pad(np.isnan(values), 1, constant_values=True)
        is_alone = ~is_gap[1:-1] & is_gap[:-2] & is_gap[2:]
        drawn += axes.plot(trend.years, values, marker=".", markevery=is_alone.tolist())
    legend = axes.legend(drawn, [line.ngram for line in trend.series], frameon=False)
    for label in legend.get_texts():
        label.set_parse_math(False)  # "$" in a phrase is not TeX
    axes.set(xlabel="Year", ylabel="Per million" if is_rate else _unit(trend).capitalize())
    axes.locator_params(axis="x", integer=True)
    axes.set_xlim(trend.years[0] - 0.5, trend.years[-1] + 0.5)
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    with new_file(absolute(path)) as file:
        figure.savefig(file, format=kind, dpi=150, metadata={_CREATOR_KEYS[kind]: _MARK})


def _is_chart(path: str) -> bool:
    with open(path, "rb") as file:
        return _MARK.encode() in file.read(1 << 24)
