"""Figures of the parameters: alone, in pairs, by method, and along the chains."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hemocal.arrays import Array
from hemocal.report import canvas, tables
from hemocal.report.canvas import BLUE, GREY, INK, LIGHT_BLUE, ORANGE, PALE, label
from hemocal.report.data import PlotData
from hemocal.report.tables import Entry, Summary

MOST_COMPARED, MOST_ROWS, MOST_RUNS = 4, 50, 200
BINS = 64


def intervals(summary: Summary, data: PlotData) -> list[Figure]:
    """Every parameter on its own prior's scale, so that any number of them share an axis."""
    parameters, figures = summary["parameters"], []
    places = np.array(
        [[tables.place_in_prior(p, p[key]) for key in ("5%", "recommended", "95%")] for p in parameters]
    )
    limits = min(0, places.min()) - 0.05, max(1, places.max()) + 0.05
    panels = 1 if len(parameters) < MOST_ROWS / 2 else 2 * math.ceil(len(parameters) / MOST_ROWS / 2)
    for rows in np.array_split(np.arange(len(parameters)), panels):
        names = [parameters[j]["name"] for j in rows]
        figure, axes = canvas.rows_panel("Posterior against prior", names, row=0.15)
        (low, best, high), y = places[rows].T, np.arange(len(rows))
        axes.axvspan(0, 1, color=PALE, linewidth=0)
        axes.hlines(y, low, high, color=BLUE, linewidth=2.5)
        axes.plot(best, y, "o", color=ORANGE, markersize=4)
        axes.set_xticks([0, 1], ["5%", "95%"])
        axes.set(xlim=limits, xlabel="place in the prior")
        figures.append(figure)
    return figures


def corner(summary: Summary, data: PlotData) -> list[Figure]:
    shown = tables.most_informed(summary, tables.MOST_IN_CORNER)
    parameters, size = [summary["parameters"][j] for j in shown], len(shown)
    draws, runs = (_scaled(parameters, x[:, shown]) for x in (data.samples["auto"], data.runs[-MOST_RUNS:]))
    (best,) = _scaled(parameters, np.array([[p["recommended"] for p in parameters]]))
    ends = np.quantile(draws, [0.0005, 0.9995], axis=0)
    limits = np.column_stack([np.minimum(ends[0], best), np.maximum(ends[1], best)])
    cell, left, gap = max(1.4, 3.2 / size), 0.75, 0.16
    height = cell if size > 1 else 1.8
    figure = canvas.sheet(
        "The posterior's corner plot", left + size * cell + 0.05, canvas.BOTTOM + size * height
    )
    names = [_name(parameter, int(cell / canvas.LETTER) - 2) for parameter in parameters]
    for row, column in zip(*np.tril_indices(size), strict=True):
        bottom = canvas.BOTTOM + (size - 1 - row) * height
        axes = canvas.place(figure, left + column * cell, bottom, cell - gap, height - gap)
        if row == column:
            _marginal(axes, draws[:, row], limits[row])
            axes.axvline(best[row], ymax=0.87, color=ORANGE)
            axes.spines.left.set_visible(False)
            axes.text(0.5, 0.93, names[row] if size > 1 else "", ha="center", transform=axes.transAxes)
        else:
            _regions(axes, draws[:, [column, row]], limits[[column, row]])
            axes.plot(runs[:, column], runs[:, row], "+", color=INK, markersize=4, markeredgewidth=0.4)
            axes.plot(best[column], best[row], "o", color=ORANGE, markersize=5, markeredgecolor="white")
            axes.set_ylim(*limits[row])
        axes.set_xlim(*limits[column])
        axes.update({"xlabel": names[column]} if row == size - 1 else {"xticks": []})
        axes.update({"ylabel": names[row]} if column == 0 < row else {"yticks": []})
    return [figure]


def methods(summary: Summary, data: PlotData) -> list[Figure]:
    names, figures = list(summary["methods"]), []
    y, reference = np.arange(len(names)), names.index(summary["reference_method"])
    colours = [BLUE if name == "auto" else GREY for name in names]
    for j in tables.most_informed(summary, MOST_COMPARED) if len(names) > 1 else ():
        parameter = summary["parameters"][j]
        ends = np.array(
            [np.quantile(data.samples[name][:, j], [0.05, 0.25, 0.5, 0.75, 0.95]) for name in names]
        )
        figure, axes = canvas.rows_panel(f"{parameter['name']} by method", names)
        axes.axvspan(ends[reference, 0], ends[reference, 4], color=PALE, linewidth=0)
        axes.hlines(y, ends[:, 0], ends[:, 4], color=colours, linewidth=1.3)
        axes.hlines(y, ends[:, 1], ends[:, 3], color=colours, linewidth=5)
        axes.plot(ends[:, 2], y, "|", color="white", markersize=5)
        axes.set_xlabel(label(parameter["name"], 30, parameter["unit"]))
        figures.append(figure)
    return figures


def traces(summary: Summary, data: PlotData) -> list[Figure]:
    answer = summary["methods"]["auto"]
    slowest = int(np.argmin(answer["ess_bulk"]))
    figure, axes = canvas.panel(f"Chains of {summary['parameters'][slowest]['name']}", height=1.3)
    steps = np.linspace(1, answer["draws"], data.traces.shape[1])
    axes.set_prop_cycle(color=[LIGHT_BLUE, GREY, BLUE, ORANGE])
    axes.plot(steps, data.traces[:, :, slowest].T, linewidth=0.6)
    axes.set(xlabel="draw", xlim=(0, answer["draws"]))
    return [figure]


def _spans_decades(parameter: Entry) -> bool:
    return parameter["prior"].startswith("log") and parameter["95%"] > 20 * parameter["5%"]


def _scaled(parameters: list[Entry], x: Array) -> Array:
    return np.log10(x, out=x.astype(float), where=list(map(_spans_decades, parameters)))


def _name(parameter: Entry, most: int) -> str:
    return label(f"log₁₀ {parameter['name']}" if _spans_decades(parameter) else parameter["name"], most)


def _smoother(draws: Array, limits: Array, narrowing: float = 1) -> tuple[Array, Array]:
    """Bin centres, and a matrix that smooths their counts. Its rows sum to 1, so a bound causes no dip."""
    step = np.ptp(limits) / BINS
    centres = limits[0] + step * (np.arange(BINS) + 0.5)
    width = max(0.7 * step, narrowing * draws.std() * len(draws) ** (-1 / 6))
    weights = np.exp(-0.5 * ((centres[:, None] - centres) / width) ** 2)
    return centres, weights / weights.sum(axis=1, keepdims=True)


def _marginal(axes: Axes, draws: Array, limits: Array) -> None:
    centres, smooth = _smoother(draws, limits, narrowing=0.6)
    density = smooth @ np.histogram(draws, BINS, tuple(limits))[0]
    axes.fill_between(centres, density, color=LIGHT_BLUE, linewidth=0)
    axes.plot(centres, density, color=BLUE)
    axes.set_ylim(0, 1.15 * density.max())


def _regions(axes: Axes, pair: Array, limits: Array) -> None:
    """The smallest regions that hold 90% and 50% of the (n, 2) draws."""
    narrowing = math.sqrt(1 - np.corrcoef(pair.T)[0, 1] ** 2)  # or smoothing would fatten a ridge
    (x, across), (y, up) = (_smoother(pair[:, k], limits[k], narrowing) for k in (0, 1))
    counts = np.histogram2d(pair[:, 0], pair[:, 1], BINS, limits)[0]
    density = across @ counts @ up.T
    outer, inner = np.quantile(density, [0.1, 0.5], weights=counts, method="inverted_cdf")
    levels = np.array([outer, inner, density.max()]) * [0.998, 0.999, 1]  # they must differ
    axes.contourf(x, y, density.T, levels, colors=[LIGHT_BLUE, BLUE])
