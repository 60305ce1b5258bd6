"""Commands that bring labels in and take them out."""

from pathlib import Path
from typing import Annotated

import typer

from napari_c2fnet.cli.console import (
    AllowMoves,
    DryRun,
    Folders,
    ProjectPath,
    finish,
    pairs,
    progress_bar,
)
from napari_c2fnet.exchange.formats import EXPORTS

app = typer.Typer()


@app.command("import")
def import_(
    path: ProjectPath,
    labels: Annotated[Path, typer.Argument(metavar="LABELS", help="A file or a folder.")],
    replace: Annotated[
        bool,
        typer.Option("--replace", help="Replace labels that differ. They stay as revisions."),
    ] = False,
    folder: Folders = None,
    value: Annotated[
        list[str] | None,
        typer.Option(
            metavar="VALUE=CLASS", help="The class, or background, of a number or #rrggbb in masks."
        ),
    ] = None,
    suffix: Annotated[
        str, typer.Option(help="How the names of the masks end, such as _corrected.")
    ] = "",
    fit: Annotated[
        bool, typer.Option("--fit", help="Stretch masks whose size is wrong by 1% at most.")
    ] = False,
    dry_run: DryRun = False,
) -> None:
    """Import labels. The format is recognised from the files. Boxes become drafts."""
    from napari_c2fnet import Project
    from napari_c2fnet.exchange.importing import import_labels

    with Project.open(path) as project, progress_bar() as progress:
        result = import_labels(
            project, labels, replace=replace, folders=pairs(folder, "--folder"),
            values=dict(pairs(value, "--value").items()), suffix=suffix, fit=fit,
            dry_run=dry_run, progress=progress,
        )  # fmt: skip
    advice = "\nGive --replace to import those that differ." * bool(result.kept)
    finish(result.summary + advice, result.problems)


@app.command()
def export(
    path: ProjectPath,
    target: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    format: Annotated[str, typer.Option(help=f"One of {', '.join(EXPORTS)}.")] = "png",
    split: Annotated[
        str | None,
        typer.Option(
            metavar="TRAIN/VAL[/TEST]",
            help="Shares such as 80/10/10, or the word folders for the data set's own.",
        ),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace this project's earlier export.")
    ] = False,
    allow_moves: AllowMoves = False,
    approved: Annotated[bool, typer.Option("--approved", help="Only approved labels.")] = False,
    snapshot: Annotated[
        str | None, typer.Option(metavar="NAME", help="The labels as they were in this snapshot.")
    ] = None,
    pseudonyms: Annotated[
        bool, typer.Option("--pseudonyms", help="Write Person 1, Person 2… for people's names.")
    ] = False,
    model_labelled: Annotated[
        bool, typer.Option("--model-labelled", help="Also the masks that no person has seen.")
    ] = False,
    every_frame: Annotated[
        bool, typer.Option("--every-frame", help="Also the frames of a stretch that hardly differ.")
    ] = False,
    surround: Annotated[
        str, typer.Option(help="Around the endoscope's picture, if set: blank, crop or keep.")
    ] = "blank",
) -> None:
    """Export the accepted and empty images with their labels."""
    from napari_c2fnet import Project
    from napari_c2fnet.exchange.exporting import export_labels

    with Project.open(path) as project, progress_bar() as progress:
        result = export_labels(
            project,
            target,
            format,
            split=split,
            overwrite=overwrite,
            allow_moves=allow_moves,
            approved=approved,
            snapshot=snapshot,
            pseudonyms=pseudonyms,
            model_labelled=model_labelled,
            every_frame=every_frame,
            surround=surround,
            progress=progress,
        )
    finish(result.summary, result.problems)
