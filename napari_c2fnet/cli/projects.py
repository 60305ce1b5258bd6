"""Commands that make a project and say how far it is."""

import json
from pathlib import Path
from typing import Annotated

import typer

from napari_c2fnet.cli.console import (
    AllowMoves,
    AsJson,
    DryRun,
    Folders,
    ProjectPath,
    existing,
    finish,
    pairs,
    progress_bar,
)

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
    folder: Folders = None,
    dry_run: DryRun = False,
) -> None:
    """Add images to a project, creating it if need be."""
    from napari_c2fnet import FrameChoice, Project
    from napari_c2fnet.plurals import plural
    from napari_c2fnet.project.add_plan import describe_groups, plan_adding

    if dry_run:
        plan = plan_adding(images, pairs(folder, "--folder"))
        return finish(plan.summary, plan.problems)
    choice = FrameChoice(stride or 1, keep_duplicates) if stride or keep_duplicates else None
    with Project.open(path, create=True) as project, progress_bar() as progress:
        added = project.add(images, progress, choice, pairs(folder, "--folder"))
        groups = describe_groups(project.groups.sizes()) if added.new else ""
    found = added.new or added.known or added.problems
    known = f"It had {plural(added.known, 'file')} already." * bool(added.known)
    summary = " ".join(
        filter(None, [f"Added {plural(added.new, 'image')}.", known, groups, added.note])
    )
    return finish(summary, added.problems if found else [f"{images[0]}: holds no images"])


@app.command()
def status(path: ProjectPath, as_json: AsJson = False) -> None:
    """Count a project's images by state."""
    from napari_c2fnet import Project

    with Project.open(path) as project:
        project.catch_up()
        counts = project.counts() | {"model": project.models.current()}
    table = "\n".join(f"{key:<9}{count:>8}" for key, count in counts.items())
    typer.echo(json.dumps(counts) if as_json else table)


@app.command()
def classes(
    path: ProjectPath,
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME[=#rrggbb]]...", show_default=False)
    ] = None,
    rename: Annotated[
        tuple[str, str] | None, typer.Option(metavar="OLD NEW", help="Rename a class.")
    ] = None,
    merge: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="OLD INTO", help="Give one class's objects another class."),
    ] = None,
    remove: Annotated[
        str | None,
        typer.Option(metavar="NAME", help='Remove a class. Its objects get the class "object".'),
    ] = None,
    undo: Annotated[
        bool, typer.Option("--undo", help="Take back the last rename, merge or removal.")
    ] = False,
) -> None:
    """List a project's classes, after adding or recolouring those named."""
    from napari_c2fnet import Project

    with Project.open(path) as project:
        if undo:
            project.classes.undo()
        if rename:
            project.classes.rename(*rename)
        if merge:
            project.classes.merge(*merge)
        if remove:
            project.classes.remove(remove)
        for name, _, colour in (text.partition("=") for text in names or ()):
            project.classes.add(name, colour or None)
        for kind in project.classes.all():
            typer.echo(f"{kind.colour}  {kind.name}")


@app.command()
def attributes(
    path: ProjectPath,
    of_objects: Annotated[
        list[str] | None,
        typer.Option("--object", metavar="NAME=KIND", help="KIND is text, number, or a,b,c."),
    ] = None,
    of_images: Annotated[
        list[str] | None, typer.Option("--image", metavar="NAME=KIND", help="The same for images.")
    ] = None,
    remove: Annotated[
        str | None, typer.Option(metavar="NAME", help="Stop asking for it. Labels keep its values.")
    ] = None,
) -> None:
    """List a project's attributes of objects and of images, after adding those named."""
    from napari_c2fnet import Project
    from napari_c2fnet.project.attributes import Attribute, kind_of

    with Project.open(path) as project:
        new = [
            Attribute.checked(n, kind_of(k), "object")
            for n, k in pairs(of_objects, "--object").items()
        ]
        new += [
            Attribute.checked(n, kind_of(k), "image")
            for n, k in pairs(of_images, "--image").items()
        ]
        if remove:
            project.attributes.remove(remove)
        project.attributes.define(new)
        for each in project.attributes.all():
            typer.echo(each.description)


@app.command()
def groups(
    path: ProjectPath,
    depth: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="Group by the first N folders of each name."),
    ] = None,
    pattern: Annotated[
        str | None, typer.Option(metavar="REGEX", help="Group by what this finds in each name.")
    ] = None,
    table: Annotated[
        Path | None,
        typer.Option(metavar="CSV", callback=existing, help="Group by a table of image names."),
    ] = None,
    column: Annotated[
        str | None, typer.Option(help="The table's column of groups, if it has several.")
    ] = None,
    default: Annotated[
        bool, typer.Option("--default", help="Go back to the default rule.")
    ] = False,
    allow_moves: AllowMoves = False,
) -> None:
    """List the groups (patients or videos) that a split keeps together, or set them."""
    from napari_c2fnet import Project
    from napari_c2fnet.evaluation.metadata_csv import read_groups
    from napari_c2fnet.project.add_plan import group_lines

    with Project.open(path) as project:
        if default or table or pattern is not None or depth is not None:
            by_name = read_groups(table, list(project.states()), column) if table else None
            project.groups.set(depth=depth, pattern=pattern, table=by_name, allow_moves=allow_moves)
        typer.echo("\n".join(group_lines(project)))
