"""The reports' figures, as data URLs. No pyplot, so they can be drawn on any thread.

Names that users chose are never drawn, since matplotlib would read `$` in them as mathematics
and lacks most scripts' letters. The page holds the legends, in `COLOURS`.
"""

import base64
import io
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from PIL import Image

from napari_c2fnet.evaluation.evaluate import Evaluation
from napari_c2fnet.evaluation.metrics import LEVELS
from napari_c2fnet.evaluation.statistics import QUANTITIES, Statistics

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
INK, RULE = "#566072", "#e3e7ed"


def colour(position: int) -> str:
    return COLOURS[position % len(COLOURS)]


def jpeg(image: np.ndarray) -> str:
    buffer = io.BytesIO()
    Image.fromarray(image).save(buffer, "JPEG", quality=85, subsampling=0)
    return _url("jpeg", buffer)


def score_plots(evaluation: Evaluation) -> dict[str, str]:
    """By title."""
    plots = {
        "Precision and recall": _axes("Recall", "Precision"),
        "Dice, from the worst image to the best": _axes("Share of images", "Dice"),
        "F-measure by threshold": _axes("Threshold", "F-measure"),
        "E-measure by threshold": _axes("Threshold", "E-measure"),
    }
    for position, run in enumerate(evaluation.runs.values()):
        precision, recall, f, e = run.curves
        dice = np.sort(run.values["dice"])
        steps = np.linspace(0, 1, dice.size + 1).repeat(2)[1:-1], dice.repeat(2)
        lines = (recall, precision), steps, (LEVELS, f), (LEVELS, e)
        for axes, line in zip(plots.values(), lines, strict=True):
            axes.plot(*line, color=colour(position), linewidth=1.8)
            axes.set(xlim=(0, 1), ylim=(0, 1.02))
    return {title: _svg(axes) for title, axes in plots.items()}


def statistics_plots(statistics: Statistics) -> dict[str, str]:
    """By title."""
    quantities = statistics.quantities()
    plots = {"Where the objects are": _heat(statistics.heat), "Resolution": _sizes(quantities)}
    titles = {"object_percent": "Object size", "objects": "Object count"}
    for name, values in quantities.items():
        if name not in ("width", "height"):
            axes = _histogram(values, QUANTITIES[name], whole=name in ("objects", "clicks"))
            plots[titles.get(name, QUANTITIES[name])] = axes
    if seconds := quantities.get("seconds"):
        plots["Time as the work went on"] = _trend(seconds)
    return {title: _svg(axes) for title, axes in plots.items()}


def _axes(x: str, y: str) -> Axes:
    axes = Figure(figsize=(4.6, 3.3), layout="constrained").add_subplot()
    axes.set_xlabel(x, color=INK)
    axes.set_ylabel(y, color=INK)
    axes.tick_params(colors=INK, length=0, labelsize=9)
    axes.spines[:].set_visible(False)
    axes.grid(color=RULE)
    axes.set_axisbelow(True)
    return axes


def _heat(heat: np.ndarray) -> Axes:
    axes = _axes("", "")
    axes.set_axis_off()
    shown = axes.imshow(heat, cmap="magma", vmin=0, vmax=heat.max() or 1, interpolation="bilinear")
    bar = axes.figure.colorbar(shown, format=PercentFormatter(1, decimals=0))
    bar.set_label("Masks that cover the place", color=INK)
    bar.ax.tick_params(colors=INK, length=0, labelsize=9)
    bar.ax.spines[:].set_visible(False)
    return axes


def _sizes(quantities: dict[str, list[float]]) -> Axes:
    axes = _axes(QUANTITIES["width"], QUANTITIES["height"])
    sizes, n = np.unique([quantities["width"], quantities["height"]], axis=1, return_counts=True)
    area = 16 + 500 * n / n.sum()
    axes.scatter(sizes[0], sizes[1], area, colour(0), alpha=0.55, linewidths=0)
    axes.set(xlim=(0, 1.15 * sizes[0].max()), ylim=(0, 1.15 * sizes[1].max()))
    return axes


def _histogram(values: Sequence[float], label: str, *, whole: bool) -> Axes:
    axes = _axes(label, "Images")
    top = max(values) or 1
    edges = np.arange(max(top, 4) + 2) - 0.5 if whole and top < 40 else np.linspace(0, top, 25)
    axes.hist(values, edges.tolist(), color=colour(0), rwidth=0.88)
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=whole, steps=[1, 2, 5, 10]))
    axes.grid(False, axis="x")
    return axes


def _trend(seconds: Sequence[float]) -> Axes:
    axes = _axes("Labels, in the order of making", "Median seconds")
    batches = np.array_split(np.arange(len(seconds)), min(max(len(seconds) // 5, 1), 20))
    medians = [np.median(np.take(seconds, batch)) for batch in batches]
    axes.plot([batch.mean() + 1 for batch in batches], medians, "o-", color=colour(0))
    axes.set(xlim=(0, len(seconds) + 1), ylim=(0, 1.15 * max(medians)))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    return axes


def _svg(axes: Axes) -> str:
    buffer, figure = io.BytesIO(), axes.figure
    assert isinstance(figure, Figure)
    figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return _url("svg+xml", buffer)


def _url(kind: str, content: io.BytesIO) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"
