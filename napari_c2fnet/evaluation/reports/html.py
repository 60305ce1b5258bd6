"""Self-contained HTML reports. They hold no script and fetch nothing."""

from datetime import date
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from napari_c2fnet.evaluation.dataset import Dataset
from napari_c2fnet.evaluation.evaluate import FOUND_COLOUR, TRUE_COLOUR, compare
from napari_c2fnet.evaluation.predictions import EvaluationSettings, ModelPredictions
from napari_c2fnet.evaluation.reports import plots, tables
from napari_c2fnet.evaluation.statistics import QUANTITIES, Statistics, describe
from napari_c2fnet.evaluation.summary import Summary, summarise
from napari_c2fnet.files import atomic_write
from napari_c2fnet.progress import Progress, no_progress
from napari_c2fnet.project.project import Project


def write_project_statistics(
    project: Project, target: Path, progress: Progress = no_progress
) -> None:
    """Raises `LabelError` while the project has no labels."""
    write_statistics(describe(Dataset.of_project(project), progress), target)


def write_project_evaluation(
    project: Project, target: Path, progress: Progress = no_progress
) -> None:
    """The model in use against the project's labels. Raises `LabelError` while there are none."""
    dataset, settings, number = (
        Dataset.of_project(project),
        EvaluationSettings(),
        project.models.current(),
    )
    model = ModelPredictions.in_use(project.models, dataset, settings, progress)
    name = f"Model version {number}" if number else "Shipped model"
    write_evaluation(summarise(compare({name: model}, dataset, settings, progress)), target)


def write_evaluation(summary: Summary, target: Path) -> None:
    evaluation = summary.evaluation
    _write(
        "evaluation.html",
        target,
        name=evaluation.dataset.name,
        problems=evaluation.problems,
        summary=summary,
        figures=plots.score_plots(evaluation),
        true_colour=TRUE_COLOUR,
        found_colour=FOUND_COLOUR,
    )


def write_statistics(statistics: Statistics, target: Path) -> None:
    _write(
        "statistics.html",
        target,
        name=statistics.dataset.name,
        problems=statistics.problems,
        facts=statistics.as_json(),
        quantities=QUANTITIES,
        figures=plots.statistics_plots(statistics),
    )


def _write(template: str, target: Path, **content: object) -> None:
    environment = Environment(
        loader=PackageLoader("napari_c2fnet.evaluation.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template(template).render(
        content, tables=tables, plots=plots, today=date.today()
    )
    with atomic_write(target) as partial:
        partial.write_text(page, encoding="utf-8", errors="replace")
