"""One look for every plot. A method keeps its colour and marker throughout."""

import io
from collections.abc import Iterable
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter, NullLocator

# Okabe and Ito's colours, which stay distinct under colour blindness.
BLACK, ORANGE, BLUE, GREEN, PINK, GREY = "#222222 #e69f00 #0072b2 #009e73 #cc79a7 #888888".split()  # noqa: SIM905
LOOKS: dict[str, dict[str, Any]] = {
    "NN": {"color": BLACK, "marker": "s"},
    "Supervised NN": {"color": PINK, "marker": "D"},
    "LSH": {"color": ORANGE, "marker": "^"},
    "ITQ": {"color": BLUE, "marker": "v"},
    "SDH": {"color": GREEN, "marker": "o"},
}

styled = mpl.rc_context(
    {
        "text.parse_math": False,  # a dataset's name may hold dollar signs
        "font.size": 9,
        "axes.titlesize": 10,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "axes.axisbelow": True,
        "grid.color": "#e6e6e6",
        "lines.markersize": 4,
        "legend.frameon": False,
        "pdf.fonttype": 42,  # TrueType: many publishers refuse the default, Type 3
    }
)


@styled
def as_png(figure: Figure) -> bytes:
    """Most tick labels are made only now, so this needs the style too."""
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=150, metadata={"Software": None})
    return buffer.getvalue()


@styled
def as_pdf(figure: Figure) -> bytes:
    """Call it after `as_png`. It keeps that layout, which is most of the work of drawing."""
    engine, metadata = figure.get_layout_engine(), {"CreationDate": None}
    figure.set_layout_engine(None)
    figure.savefig(buffer := io.BytesIO(), format="pdf", dpi=150, metadata=metadata)
    figure.set_layout_engine(engine)
    return buffer.getvalue()


def panels(
    rows: int, columns: int, height: float = 3.0, **options: Any
) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(8.4, height * rows + 0.3), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def log_ticks(axes: Axes, values: Iterable[int]) -> None:
    """A logarithmic x axis, marked at just these values."""
    ticks = sorted(set(values))
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())


def plain_log_labels(axes: Axes) -> None:
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.yaxis.set_minor_formatter(NullFormatter())


def band(axes: Axes, groups: Any, centre: str, colour: str, label: str | None, **line: Any) -> None:
    """The `mean` or `median` of each group of repeats as a line, and their range as a band."""
    axes.plot(groups.agg(centre), color=colour, label=label, **line)
    axes.fill_between(
        groups.min().index, groups.min(), groups.max(), color=colour, alpha=0.15, lw=0
    )


def shared_legend(figure: Figure) -> None:
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    figure.legend(entries.values(), list(entries), loc="outside lower center", ncols=7)
