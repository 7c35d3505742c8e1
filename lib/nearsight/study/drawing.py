"""Small pictures of a method's intermediate values, for the steps that open each notebook."""

import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from nearsight.fisher.patches import Picture
from nearsight.study.report import style

MAX_LABEL = 60  # characters


@style.styled
def curves(values: Mapping[str, ArrayLike], across: str, up: str) -> Figure:
    """A panel for each sequence of values."""
    figure, (row,) = style.panels(1, len(values), 2.0)
    for axes, (title, sequence) in zip(row, values.items(), strict=True):
        axes.plot(sequence, color=style.BLUE, marker="o", markersize=2.5)
        axes.set(title=title, xlabel=across)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    row[0].set_ylabel(up)
    return figure


@style.styled
def matrix(
    values: ArrayLike, rows: Sequence[str], across: str, scale: str = "", marked: int | None = None
) -> Figure:
    """Dark is large; signed values are blue and red. `scale` labels a colour bar."""
    values = np.asarray(values, float)
    figure, ((axes,),) = style.panels(1, 1, 0.5 + 0.19 * len(rows))
    largest, is_signed = np.abs(values).max() or 1, values.min() < 0
    image = axes.imshow(
        values,
        cmap="RdBu_r" if is_signed else "Blues",
        vmin=-largest if is_signed else 0,
        vmax=largest,
        aspect="auto",
        interpolation="nearest",
    )
    axes.set_yticks(range(len(rows)), _shortened(rows))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_xlabel(across)
    axes.grid(False)
    if marked is not None:
        corner, size = (-0.5, marked - 0.5), (values.shape[1], 1)
        axes.add_patch(Rectangle(corner, *size, fill=False, ec=style.ORANGE, lw=2, clip_on=False))
        axes.get_yticklabels()[marked].set_fontweight("bold")
    if scale:
        figure.colorbar(image, label=scale)
    return figure


@style.styled
def bars(values: Mapping[str, ArrayLike], rows: Sequence[str]) -> Figure:
    """A panel of horizontal bars for each sequence of values, with the same rows."""
    figure, (panels,) = style.panels(1, len(values), 0.5 + 0.19 * len(rows), sharey=True)
    for axes, (label, lengths) in zip(panels, values.items(), strict=True):
        colours = np.where(np.asarray(lengths) < 0, style.ORANGE, style.BLUE)
        axes.barh(range(len(rows)), lengths, color=colours)
        axes.set_xlabel(label)
        if not np.nan_to_num(lengths).any():
            axes.set_xlim(0, 1)
    panels[0].set_yticks(range(len(rows)), _shortened(rows))
    panels[0].invert_yaxis()
    return figure


@style.styled
def groups_on_picture(picture: Picture, centres: np.ndarray, groups: np.ndarray) -> Figure:
    """The picture, and beside it a dot for each patch in the colour of its group."""
    figure, ((left, right),) = style.panels(1, 2, 2.6)
    for axes in (left, right):
        axes.imshow(picture, alpha=1 if axes is left else 0.3)
        axes.set_axis_off()
    for group in np.unique(groups).tolist():
        colour = colormaps["tab10"](group % 10)
        right.scatter(
            *centres[groups == group].T, s=7, color=colour, lw=0, label=f"Gaussian {group}"
        )
    figure.legend(loc="outside right center", markerscale=2.5)
    return figure


@style.styled
def score_histogram(
    scores: np.ndarray, truth: np.ndarray, concept: str, marks: Mapping[str, float]
) -> Figure:
    """The scores of photos with and without a concept, and a line for each mark."""
    figure, ((axes,),) = style.panels(1, 1, 2.0)
    bins = np.histogram_bin_edges(scores, 30)
    for rows, colour, label in ((~truth, style.GREY, "without"), (truth, style.GREEN, "with")):
        axes.hist(scores[rows], bins, color=colour, alpha=0.7, label=f"{label} {concept}")
    for (label, value), line in zip(marks.items(), ("--", "-"), strict=False):
        axes.axvline(value, color=style.BLACK, linestyle=line, label=label)
    axes.set(xlabel="the SVM's output", ylabel="photos")
    style.shared_legend(figure)
    return figure


def _shortened(labels: Sequence[str]) -> list[str]:
    return [textwrap.shorten(label, MAX_LABEL, placeholder="…") for label in labels]
