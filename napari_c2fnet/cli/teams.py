"""Commands for working in a team, and for checking a project."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from napari_c2fnet.cli.console import ProjectPath, existing, finish, progress_bar
from napari_c2fnet.errors import ProjectError

if TYPE_CHECKING:
    from napari_c2fnet.project.records import Revision

app = typer.Typer()
ImageName = Annotated[str, typer.Argument(metavar="IMAGE", help="Its name in the project.")]
Key = Annotated[str | None, typer.Option(metavar="KEY", help="A revision's key, or its end.")]


@app.command()
def split(
    path: ProjectPath,
    target: Annotated[Path, typer.Argument(metavar="DIR", help="Where the parts go.")],
    parts: Annotated[int, typer.Option("--parts", "-n", help="How many.")] = 2,
    overlap: Annotated[int, typer.Option(help="How many images to give to every part.")] = 0,
) -> None:
    """Divide a project into parts for colleagues."""
    from napari_c2fnet import Project
    from napari_c2fnet.project.team.split import split_project

    with Project.open(path) as project, progress_bar() as progress:
        result = split_project(project, target, parts, overlap=overlap, progress=progress)
    finish(result.summary, result.problems)


@app.command()
def merge(
    path: ProjectPath,
    parts: Annotated[
        list[Path], typer.Argument(callback=existing, help="Projects, or folders of them.")
    ],
) -> None:
    """Bring the labels of other projects into PROJECT."""
    from napari_c2fnet import Project
    from napari_c2fnet.project.team.merge import merge_projects

    with Project.open(path) as project, progress_bar() as progress:
        result = merge_projects(project, parts, progress)
    finish(result.summary, result.problems)


@app.command()
def disagreements(path: ProjectPath, choose: Key = None) -> None:
    """List the images on which labels disagree, or choose one of the labels."""
    from napari_c2fnet import Project
    from napari_c2fnet.evaluation.metrics import dice
    from napari_c2fnet.project import history

    with Project.open(path) as project:
        queue = {found.name: found for found in history.disagreements(project)}
        if choose:
            label = _by_key([label for d in queue.values() for label in d.labels], choose)
            history.choose(project, queue[label.name], label)
            return typer.echo(f"{label.name}: chose the label by {label.author_and_time}.")
        for found in queue.values():
            standing, *others = (project.read(label) > 0 for label in found.labels)
            remarks = ["stands for now", *(f"Dice {dice(standing, x):.2f}" for x in others)]
            typer.echo(found.name)
            for label, remark in zip(found.labels, remarks, strict=True):
                cells = "", label.key, label.author_and_time, remark, label.answers
                typer.echo("  ".join(cells).rstrip())
    return typer.echo(f"Disagreements to review: {len(queue):,}.")


@app.command()
def history(path: ProjectPath, name: ImageName, restore: Key = None) -> None:
    """List every saved mask of an image, newest first, or restore one."""
    from napari_c2fnet import Project
    from napari_c2fnet.project import history

    with Project.open(path) as project:
        if restore:
            history.restore(project, _by_key(project.revisions(name), restore))
        label = project.label(name)
        for revision in history.history(project, name):
            typer.echo(
                f"{revision.key}  {revision.description}" + "  (its label)" * (revision == label)
            )


@app.command()
def check(
    path: ProjectPath,
    images: Annotated[
        list[Path] | None, typer.Option(metavar="FOLDER", help="Where moved images may be.")
    ] = None,
    forget_missing: Annotated[
        bool, typer.Option("--forget-missing", help="Remove missing images that have no mask.")
    ] = False,
    accept_changed: Annotated[
        bool,
        typer.Option("--accept-changed", help="Changed files with masks show the same pictures."),
    ] = False,
) -> None:
    """Find and repair damage, and find moved images. No label is deleted."""
    from napari_c2fnet.project.repair.check import check_project

    with progress_bar() as progress:
        result = check_project(
            path,
            images or (),
            forget_missing=forget_missing,
            accept_changed=accept_changed,
            progress=progress,
        )
    finish(result.summary, result.problems)


def _by_key(revisions: list[Revision], key: str) -> Revision:
    found = [revision for revision in revisions if revision.key.endswith(key)]
    if len(found) != 1:
        raise ProjectError(f"{key}: fits {len(found)} of the listed keys, and must fit one")
    return found[0]
