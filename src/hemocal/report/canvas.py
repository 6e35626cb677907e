"""What all figures share: their look, their frame, and their way into a file and the page.

Margins are stated in inches, because a layout engine draws each figure twice. Most figures are one panel as
wide as a journal's column, so that the page can set them side by side or, on a phone, one under another.
"""

import base64
import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hemocal.files import write_text
from hemocal.report import wording

INK, GREY, PALE, BLUE, LIGHT_BLUE, ORANGE = "#1f2933", "#6b7682", "#e9edf0", "#1f5f99", "#b5d0e8", "#d1600a"
WIDTH, ROW, LETTER = 4.0, 0.19, 0.068
TOP, RIGHT, BOTTOM = 0.2, 0.2, 0.48
STAMP = "Stand-in results, not from a 3D solver"
STYLE: dict[Any, Any] = {
    "font.size": 8.5,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "text.parse_math": False,  # a $ in a user's name is a dollar sign
    "text.color": INK,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.titley": 1,  # left open, it is searched for at some cost
    "xtick.color": GREY,
    "ytick.color": GREY,
    "lines.linewidth": 1.3,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "svg.fonttype": "none",  # text stays text: small, searchable, and in any script that the reader has
    "svg.hashsalt": "hemocal",
}


@dataclass(frozen=True)
class Picture:
    """A figure as the page embeds it. Sizes are CSS pixels."""

    uri: str
    description: str
    width: int
    height: int


@contextmanager
def styled() -> Iterator[None]:
    """Draw and save within this, whatever the user's matplotlibrc says."""
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the reader's own fonts draw it
        yield


def sheet(description: str, width: float, height: float) -> Figure:
    """`description` stands in for the figure where it cannot be seen. The top strip is left for the stamp."""
    figure = Figure((width, height + TOP))
    figure.set_label(description)
    return figure


def place(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    across, up = figure.get_size_inches()
    axes = figure.add_axes((left / across, bottom / up, width / across, height / up))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(4 if width > 2 else 3, steps=[1, 2, 3, 4, 5, 10]))
        axis.set_major_formatter(_tick)
    return axes


def panel(title: str, height: float = 1.8, left: float = 0.7) -> tuple[Figure, Axes]:
    figure = sheet(title, WIDTH, BOTTOM + height + 0.28)
    figure.text(0.02, BOTTOM + height + 0.13, label(title, 54), size=9, transform=figure.dpi_scale_trans)
    return figure, place(figure, left, BOTTOM, WIDTH - left - RIGHT, height)


def rows_panel(title: str, names: Sequence[str], row: float = ROW) -> tuple[Figure, Axes]:
    """A panel with a named row at each of y = 0, 1, ..., from the top."""
    labels = [label(name, 26) for name in names]
    figure, axes = panel(title, row * (len(names) + 0.4), left=0.25 + LETTER * max(4, *map(len, labels)))
    axes.set(ylim=(len(names) - 0.3, -0.7), yticks=[])
    axes.spines.left.set_visible(False)
    for y, text in enumerate(labels):
        axes.text(-0.03, y, text, ha="right", va="center", size=8, transform=axes.get_yaxis_transform())
    return figure, axes


def label(name: str, most: int, unit: str = "") -> str:
    """A user's name on one line. Long names differ at their ends, so the middle is what goes."""
    text = "".join(letter if letter.isprintable() else " " for letter in name)
    if len(text) > most:
        text = f"{text[: most // 2 - 1]}…{text[-(most // 2) :]}"
    return f"{text} ({wording.unit(unit)})" if unit else text


def publish(figures: Sequence[Figure], stem: Path, stand_in: bool) -> list[Picture]:
    """Saves them as `stem`.svg, or as `stem`-1.svg and so on. No user's name reaches a file's."""
    pictures = []
    for count, figure in enumerate(figures, 1):
        width, height = figure.get_size_inches()
        description = str(figure.get_label())
        if stand_in:
            figure.text(0.02, height - 0.14, STAMP, size=7, color=ORANGE, transform=figure.dpi_scale_trans)
            description += f". {STAMP}."
        figure.savefig(stream := io.StringIO(), format="svg", metadata={"Date": None, "Creator": "hemocal"})
        svg = stream.getvalue()
        write_text(
            stem.with_name(f"{stem.name}-{count}.svg" if len(figures) > 1 else f"{stem.name}.svg"), svg
        )
        uri = f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
        pictures.append(Picture(uri, description, round(96 * width), round(96 * height)))
    return pictures


def _tick(value: float, _: float) -> str:
    text = f"{value:g}" if value == 0 or 1e-3 <= abs(value) < 1e5 else f"{value:.5e}"
    return re.sub(r"\.?0*e\+?(-?)0?", r"e\1", text)
