"""Commands that bring labels in and take them out."""

from pathlib import Path
from typing import Annotated

import typer

from napari_c2fnet.cli.console import ProjectPath, finish, progress_bar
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
) -> None:
    """Import labels. The format is recognised from the files. Boxes become drafts."""
    from napari_c2fnet import Project
    from napari_c2fnet.exchange.importing import import_labels

    with Project.open(path) as project, progress_bar() as progress:
        result = import_labels(project, labels, replace=replace, progress=progress)
    finish(result.summary + " Give --replace to import those." * bool(result.kept), result.problems)


@app.command()
def export(
    path: ProjectPath,
    target: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    format: Annotated[str, typer.Option(help=f"One of {', '.join(EXPORTS)}.")] = "png",
    split: Annotated[
        str | None,
        typer.Option(metavar="TRAIN/VAL[/TEST]", help="Shares such as 80/10/10; by group."),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace this project's earlier export.")
    ] = False,
) -> None:
    """Export the accepted and empty images with their labels."""
    from napari_c2fnet import Project
    from napari_c2fnet.exchange.exporting import export_labels

    with Project.open(path) as project, progress_bar() as progress:
        result = export_labels(
            project, target, format, split=split, overwrite=overwrite, progress=progress
        )
    finish(result.summary, result.problems)
