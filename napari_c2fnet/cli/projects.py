"""Commands that make a project and say how far it is."""

import json
from pathlib import Path
from typing import Annotated

import typer

from napari_c2fnet.cli.console import AsJson, ProjectPath, existing, finish, progress_bar

app = typer.Typer()


@app.command()
def annotate(
    path: Annotated[
        Path | None,
        typer.Argument(metavar="[FOLDER|VIDEO|PROJECT]", callback=existing, show_default=False),
    ] = None,
) -> None:
    """Open napari on a folder of images, a video or a project; with none, on the samples."""
    from napari_c2fnet._qt.display import require_display

    require_display()
    from napari_c2fnet._qt import app

    app.annotate(path)


@app.command()
def add(
    path: ProjectPath,
    images: Annotated[
        list[Path], typer.Argument(callback=existing, help="Folders, images or videos.")
    ],
    stride: Annotated[
        int | None, typer.Option(min=1, help="Take one video frame in so many.")
    ] = None,
    keep_duplicates: Annotated[
        bool, typer.Option("--keep-duplicates", help="Keep video frames that hardly differ.")
    ] = False,
) -> None:
    """Add images to a project, creating it if need be."""
    from napari_c2fnet import FrameChoice, Project
    from napari_c2fnet.plurals import plural

    choice = FrameChoice(stride or 1, keep_duplicates) if stride or keep_duplicates else None
    with Project.open(path, create=True) as project, progress_bar() as progress:
        added = project.add(images, progress, choice)
    found = added.new or added.known or added.problems
    known = f"It had {plural(added.known, 'file')} already." * bool(added.known)
    summary = " ".join(filter(None, [f"Added {plural(added.new, 'image')}.", known, added.note]))
    finish(summary, added.problems if found else [f"{images[0]}: holds no images"])


@app.command()
def status(path: ProjectPath, as_json: AsJson = False) -> None:
    """Count a project's images by state."""
    from napari_c2fnet import Project

    with Project.open(path) as project:
        counts = project.counts() | {"model": project.models.current()}
    table = "\n".join(f"{key:<9}{count:>8}" for key, count in counts.items())
    typer.echo(json.dumps(counts) if as_json else table)


@app.command()
def classes(
    path: ProjectPath,
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME[=#rrggbb]]...", show_default=False)
    ] = None,
) -> None:
    """List a project's classes, after adding or recolouring those named."""
    from napari_c2fnet import Project

    with Project.open(path) as project:
        for name, _, colour in (text.partition("=") for text in names or ()):
            project.classes.add(name, colour or None)
        for kind in project.classes.all():
            typer.echo(f"{kind.colour}  {kind.name}")
