"""Commands that score predictions and describe data sets."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from napari_c2fnet.cli.console import AsJson, Device, finish, progress_bar
from napari_c2fnet.errors import C2FNetError

app = typer.Typer()


def _in_a_folder(target: Path | None) -> Path | None:
    """Refuses before the work what could not be written after it."""
    if target and not target.parent.is_dir():
        raise C2FNetError(f"{target.parent}: no such folder")
    return target


def _output(name: str, text: str) -> typer.models.OptionInfo:
    return typer.Option(name, metavar="FILE", dir_okay=False, callback=_in_a_folder, help=text)


Html = Annotated[Path | None, _output("--html", "Write a self-contained report.")]


@app.command()
def evaluate(
    predictions: Annotated[
        list[str],
        typer.Argument(
            metavar="PREDICTIONS...",
            help="A folder of masks or probability maps, a weights file, a project's model, or "
            "the word 'shipped'. Several compare side by side.",
        ),
    ],
    truth: Annotated[
        Path,
        typer.Argument(
            metavar="TRUTH", help="A folder of masks, one of images and masks, or a project."
        ),
    ],
    as_json: AsJson = False,
    html: Html = None,
    csv: Annotated[Path | None, _output("--csv", "Write every image's scores.")] = None,
    metadata: Annotated[
        Path | None,
        typer.Option(metavar="CSV", help="Facts to break the scores down by, one row an image."),
    ] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Use this column of the metadata. By default all."),
    ] = None,
    group_by: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The column of the metadata that intervals resample."),
    ] = None,
    stretch: Annotated[
        bool, typer.Option("--stretch", help="Stretch each prediction to 0..1, as papers do.")
    ] = False,
    resize: Annotated[
        bool, typer.Option("--resize", help="Bring prediction files to their true masks' size.")
    ] = False,
    values: Annotated[
        Literal["probabilities", "ids"] | None,
        typer.Option(help="What the greys of prediction files are, where that is not plain."),
    ] = None,
    device: Device = None,
    quality: Annotated[
        Literal["fast", "careful", "best"] | None,
        typer.Option(help="How closely a model looks. By default it suits the device."),
    ] = None,
) -> None:
    """Score predictions, or models, against true masks."""
    if (by or group_by) and not metadata:
        raise typer.BadParameter("--by and --group-by name columns of a --metadata file")
    if csv and metadata and csv.resolve() == metadata.resolve():
        raise typer.BadParameter(f"--csv would overwrite {metadata}")
    from napari_c2fnet.evaluation import evaluate
    from napari_c2fnet.evaluation.dataset import open_dataset
    from napari_c2fnet.evaluation.metadata_csv import read_metadata
    from napari_c2fnet.evaluation.predictions import EvaluationSettings
    from napari_c2fnet.evaluation.reports import tables
    from napari_c2fnet.evaluation.summary import summarise

    settings = EvaluationSettings(stretch, resize, values, device, quality)
    with open_dataset(truth) as dataset, progress_bar() as progress:
        names = [sample.name for sample in dataset.samples]
        columns = read_metadata(metadata, names, by or (), group_by) if metadata else None
        summary = summarise(evaluate.evaluate(predictions, dataset, settings, progress), columns)
    if csv:
        tables.write_scores_csv(summary, csv)
    if html:
        from napari_c2fnet.evaluation.reports.html import write_evaluation

        write_evaluation(summary, html)
    text = json.dumps(tables.scores_json(summary)) if as_json else tables.scores_text(summary)
    finish(text, summary.evaluation.problems)


@app.command()
def stats(
    path: Annotated[
        Path,
        typer.Argument(metavar="FOLDER|PROJECT", help="Masks, images and masks, or a project."),
    ],
    as_json: AsJson = False,
    html: Html = None,
) -> None:
    """Describe a data set: resolution, object size, count, contrast and location."""
    from napari_c2fnet.evaluation.dataset import open_dataset
    from napari_c2fnet.evaluation.reports.tables import statistics_text
    from napari_c2fnet.evaluation.statistics import describe

    with open_dataset(path) as dataset, progress_bar() as progress:
        statistics = describe(dataset, progress)
    if html:
        from napari_c2fnet.evaluation.reports.html import write_statistics

        write_statistics(statistics, html)
    text = json.dumps(statistics.as_json()) if as_json else statistics_text(statistics)
    finish(text, statistics.problems)
