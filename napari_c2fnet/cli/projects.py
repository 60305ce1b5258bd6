"""Commands that make a project and say how far it is."""

import json
from pathlib import Path
from typing import Annotated

import typer

from napari_c2fnet.cli.console import AsJson, ProjectPath, finish, progress_bar

app = typer.Typer()


@app.command()
def annotate(
    path: Annotated[
        Path | None, typer.Argument(metavar="[FOLDER|PROJECT]", exists=True, show_default=False)
    ] = None,
) -> None:
    """Open napari on a folder of images or a project; with neither, on the samples."""
    from napari_c2fnet._qt import app

    app.annotate(path)


@app.command()
def add(
    path: ProjectPath,
    images: Annotated[list[Path], typer.Argument(exists=True, help="Files or folders.")],
) -> None:
    """Add images to a project, creating it if need be."""
    from napari_c2fnet import Project

    with Project.open(path, create=True) as project, progress_bar() as progress:
        results = [project.add(source, progress) for source in images]
    new, known = sum(r.new for r in results), sum(r.known for r in results)
    problems = [problem for result in results for problem in result.problems]
    if not (new or known or problems):
        problems = [f"{source}: holds no images" for source in images]
    finish(f"Added {new} images." + f" {known} files were there already." * bool(known), problems)


@app.command()
def status(path: ProjectPath, as_json: AsJson = False) -> None:
    """Count a project's images by state."""
    from napari_c2fnet import Project

    with Project.open(path) as project:
        counts = project.counts() | {"model": project.models.current()}
    table = "\n".join(f"{key:<9}{count:>8}" for key, count in counts.items())
    typer.echo(json.dumps(counts) if as_json else table)
