"""A picture of how the model has come along."""

import io

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from napari_c2fnet.project.project import Project

GREEN, GREY = "#2fa56f", "#909090"


def versions_plot(project: Project, ink: str = "black") -> bytes:
    """A PNG at twice 620 × 230: each version's held-out Dice, and the clicks that it cost."""
    figure = Figure((6.2, 2.3), dpi=200, layout="constrained")
    scores, clicks = figure.subplots(1, 2)
    versions = project.models.versions()
    for version in versions:
        if version.dice_before is not None and version.dice_after is not None:
            colour, at = GREEN if version.passed else GREY, version.number
            scores.plot([at, at], [version.dice_before, version.dice_after], color=colour)
            scores.plot(at, version.dice_before, "_", color=colour, markersize=9)
            scores.plot(at, version.dice_after, "o", color=colour)
    spent = project.clicks_by_model()
    clicks.bar(list(spent), list(spent.values()), 0.5, color=GREEN)
    for axes, title in (
        (scores, "Held-out Dice, before – and after ●"),
        (clicks, "Clicks per image"),
    ):
        axes.set_title(title, color=ink, fontsize=9)
        axes.set_xlabel("model version", color=ink, fontsize=8)
        axes.set_xlim(-0.6, versions[-1].number + 0.6)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.tick_params(colors=ink, labelsize=8)
        axes.spines[:].set_color(GREY)
        axes.spines[["top", "right"]].set_visible(False)
    clicks.set_ylim(bottom=0)
    png = io.BytesIO()
    figure.savefig(png, format="png", transparent=True)
    return png.getvalue()
