"""Figures of the models: their waveforms, the emulator's error, and what they predict."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hemocal.report import canvas, tables, wording
from hemocal.report.canvas import BLUE, GREY, INK, LIGHT_BLUE, ORANGE, PALE, label
from hemocal.report.data import Band, PlotData
from hemocal.report.tables import Entry, Summary

MOST_ROWS, MOST_RUNS, MOST_CURVES, MOST_GRAPHS = 12, 200, 3, 3
LEVELS = {"max": 0.72, "mean": 0.72, "min": 0.35}  # where in the cycle a pulse leaves room for their labels


def waveforms(summary: Summary, data: PlotData) -> list[Figure]:
    return [_waveform(band, [summary["observations"][j] for j in band.outputs]) for band in data.bands]


def outlook(summary: Summary, data: PlotData) -> list[Figure]:
    ahead = summary["outlook"]
    if not ahead or not ahead["runs_worth_buying"]:
        return []
    errors, tolerance = ahead["hellinger_after_more_runs"], ahead["tolerance"]
    figure, axes = canvas.panel("What more runs would bring", height=1.3, left=0.75)
    axes.plot(errors, "o-", color=BLUE, markersize=2.5, clip_on=False)
    axes.axhline(tolerance, color=ORANGE, linestyle="--")
    axes.text(len(errors) - 1, tolerance, "tolerance", color=ORANGE, ha="right", va="bottom")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.set(xlabel="further runs", ylabel="Hellinger distance", ylim=(0, 1.1 * max(errors)))
    return [figure]


def held_out(summary: Summary, data: PlotData) -> list[Figure]:
    if len(data.held_out) < 2:
        return []
    observations, rows = summary["observations"], {}
    for target in tables.targets(summary):
        if target.measured:
            errors = [data.held_out[:, j] / observations[j]["observed_std"] for j in target.columns]
            rows[target.name] = max(errors, key=lambda error: error @ error)
    names = sorted(rows, key=lambda name: -rows[name] @ rows[name])[:MOST_ROWS]
    title = "Held-out errors" + (f" of the {MOST_ROWS} worst targets" if len(rows) > MOST_ROWS else "")
    figure, axes = canvas.rows_panel(title, names)
    axes.axvspan(-1, 1, color=PALE, linewidth=0)
    for y, name in enumerate(names):
        # Of very many runs, evenly spaced quantiles stand for all, and the extremes stay.
        dots = np.quantile(rows[name], np.linspace(0, 1, min(len(rows[name]), 50)))
        axes.plot(dots, np.full(len(dots), y), "o", color=BLUE, markersize=3.5, alpha=0.5)
    axes.set_xlabel("error / measurement sd")
    return [figure]


def manifolds(summary: Summary, data: PlotData) -> list[Figure]:
    parameters, figures = summary["parameters"], []
    widths = np.ptp([parameter["prior_90%"] for parameter in parameters], axis=1)
    for method, manifold in data.manifolds.items():
        curves = manifold.x[:MOST_CURVES]
        shown = np.sort(np.argsort(-np.ptp(curves, axis=1).sum(axis=0) / widths)[:2])
        names = [label(parameters[j]["name"], 24, parameters[j]["unit"]) for j in shown]
        figure, axes = canvas.panel(f"Active manifold of method {method}", height=2.4, left=0.75)
        if len(shown) == 2:
            axes.plot(*data.runs[:MOST_RUNS, shown].T, ".", color=GREY, markersize=3, alpha=0.6)
            lines = curves[..., shown]
        else:  # with one parameter the curve is the axis, so show what is learnt along it
            lines = np.stack([curves[..., 0], manifold.y[:MOST_CURVES]], axis=-1)
            names.append("learnt value")
        axes.set_prop_cycle(color=[BLUE, ORANGE, INK], linestyle=["-", "--", ":"])
        handles = axes.plot(*lines.T, linewidth=2)
        outputs = [label(observation["name"], 20) for observation in summary["observations"][:MOST_CURVES]]
        axes.legend(handles, outputs, frameon=True, edgecolor="none")
        axes.set(xlabel=names[0], ylabel=names[1])
        figures.append(figure)
    return figures


def prediction(entry: Entry) -> list[Figure]:
    return [_sobol(entry), *([_graphs(entry)] if len(entry["runs"]) > 1 else [])]


def _waveform(band: Band, observations: list[Entry]) -> Figure:
    figure, axes = canvas.panel(band.title[0].upper() + band.title[1:])
    period = band.time[1] * len(band.time)
    time = np.append(band.time, period)
    low, median, high = np.column_stack([band.quantiles, band.quantiles[:, 0]])
    axes.fill_between(time, low, high, color=LIGHT_BLUE, linewidth=0, zorder=1.5)
    axes.plot(time, median, color=BLUE)
    if band.run is not None:
        steps = np.linspace(0, period, len(band.run), endpoint=False)
        axes.plot(steps, band.run, "--", color=INK, linewidth=1, label="confirming run")
        axes.legend()
    _measurements(axes, [o for o in observations if o["observed"] is not None], period)
    axes.set(xlabel="time (s)", ylabel=band.unit, xlim=(0, period))
    return figure


def _measurements(axes: Axes, observations: list[Entry], period: float) -> None:
    points = []
    for observation in observations:
        value, margin = observation["observed"], 2 * observation["observed_std"]
        if observation["time"] is not None:
            points.append((observation["time"] % period, value, margin))
        elif observation["statistic"] in LEVELS:
            axes.fill_between(
                [0, period], value - margin, value + margin, color=ORANGE, alpha=0.1, linewidth=0
            )
            axes.axhline(value, color=ORANGE, linewidth=1)
            words = f"measured {observation['statistic']}"
            axes.text(
                LEVELS[observation["statistic"]] * period, value, words, color=ORANGE, size=7.5, va="bottom"
            )
    if points:
        times, values, margins = np.transpose(points)
        axes.errorbar(times, values, margins, fmt="o", color=ORANGE, markersize=2.5, linewidth=0.7)


def _sobol(entry: Entry) -> Figure:
    total = {name: share or 0 for name, share in entry["total_order"].items()}
    names = sorted(total, key=lambda name: -total[name])[:MOST_ROWS]
    title = f"What moves {label(entry['name'], 24)}"
    figure, axes = canvas.rows_panel(title + (f" (top {MOST_ROWS})" if len(total) > MOST_ROWS else ""), names)
    for shares, colour in ((total, LIGHT_BLUE), (entry["first_order"], BLUE)):
        axes.hlines(range(len(names)), 0, [shares[name] or 0 for name in names], color=colour, linewidth=8)
    for y, name in enumerate(names):
        axes.text(total[name], y, f" {total[name]:.2f}", va="center", size=7.5, color=GREY)
    axes.set(xlabel="Sobol index", xlim=(0, 1.25 * max(0.01, *total.values())))
    return figure


def _graphs(entry: Entry) -> Figure:
    """A column for each of the leading graphs, and a row for each model."""
    models, graphs = list(entry["runs"]), entry["graphs"][:MOST_GRAPHS]
    names = [f"{label(model, 14)} ({wording.counted(runs, 'run')})" for model, runs in entry["runs"].items()]
    figure, axes = canvas.rows_panel("How the models are related", names, row=0.4)
    captions = []
    for x, graph in enumerate(graphs):
        colour = GREY if x else BLUE
        axes.plot([x] * len(models), range(len(models)), "o", color=colour, markersize=7)
        for edge in graph["edges"]:
            start, end = map(models.index, edge)
            bend = f"arc3,rad={0 if abs(start - end) == 1 else 0.35}"
            arrow = {
                "arrowstyle": "-|>",
                "color": colour,
                "shrinkA": 5,
                "shrinkB": 5,
                "connectionstyle": bend,
            }
            axes.annotate("", (x, end), (x, start), arrowprops=arrow)
        share = graph["probability"] / graphs[0]["probability"]
        odds = f"1:{wording.number(1 / share, digits=2)}" if share > 1e-5 else "<1:10⁵"
        captions.append(f"{wording.percent(graph['probability'])}\n{odds if x else 'best'}")
    axes.set_xticks(range(len(graphs)), captions, size=7.5)
    axes.set_xlim(-0.5, len(graphs) - 0.5)
    return figure
