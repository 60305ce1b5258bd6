"""Commands for reviews, searches and snapshots."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from napari_c2fnet.cli.console import AsJson, ProjectPath, progress_bar
from napari_c2fnet.errors import LabelError

app = typer.Typer()


@app.command()
def review(
    path: ProjectPath,
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[IMAGE]...", show_default=False)
    ] = None,
    approve: Annotated[bool, typer.Option("--approve", help="Approve their labels.")] = False,
    send_back: Annotated[
        str | None, typer.Option(metavar="COMMENT", help="Send their labels back.")
    ] = None,
    at: Annotated[
        tuple[int, int] | None, typer.Option(metavar="ROW COLUMN", help="Pin the comment here.")
    ] = None,
) -> None:
    """List the reviews, after approving or sending back the labels of the images named."""
    from napari_c2fnet import Project
    from napari_c2fnet.evaluation.reports.tables import aligned

    judges = approve + (send_back is not None)
    if judges > 1 or (judges and not names) or (at and send_back is None):
        raise LabelError("name some images, with either --approve, or --send-back and perhaps --at")
    with Project.open(path) as project:
        project.catch_up()
        labels = {name: project.label(name) for name in names or ()}
        if missing := [name for name, label in labels.items() if label is None]:
            raise LabelError(f"{missing[0]}: has no label to review")
        for label in filter(None, labels.values()):
            if approve:
                project.reviews.approve(label)
            elif send_back is not None:
                project.reviews.send_back(label, send_back, at)
        rows = [
            (name, x.verdict, x.reviewer, x.comment, f"at {x.place}" if x.place else "")
            for name, x in project.reviews.standing().items()
            if name in labels or not labels
        ]
    typer.echo(aligned(rows) or "No label has been reviewed.")


@app.command()
def team(path: ProjectPath, as_json: AsJson = False) -> None:
    """Give each person's labels, time, share sent back, and agreement with the others."""
    from napari_c2fnet import Project, team_report
    from napari_c2fnet.evaluation.reports.tables import aligned
    from napari_c2fnet.evaluation.team_report import COLUMNS

    with Project.open(path) as project, progress_bar() as progress:
        project.catch_up(progress)
        people = team_report(project, progress)
    table = aligned([COLUMNS, *(person.cells for person in people)])
    typer.echo(json.dumps(list(map(asdict, people))) if as_json else table)


@app.command()
def find(
    path: ProjectPath,
    conditions: Annotated[
        list[str],
        typer.Argument(metavar="CONDITION...", help='Such as class=adenoma, or "size>=5".'),
    ],
) -> None:
    """List the labelled images that meet all the conditions."""
    from napari_c2fnet import Project, find_images

    with Project.open(path) as project:
        project.catch_up()
        for name in find_images(project, *conditions):
            typer.echo(name)


@app.command()
def snapshot(
    path: ProjectPath,
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", show_default=False)] = None,
) -> None:
    """Give the project's present state a name, to export it later. With no name, list them."""
    from napari_c2fnet import Project, list_snapshots, take_snapshot

    with Project.open(path) as project:
        found = list_snapshots(project) if name is None else [take_snapshot(project, name)]
    typer.echo("\n".join(info.description for info in found) or "There are no snapshots.")


@app.command()
def changes(
    path: ProjectPath,
    old: Annotated[str, typer.Argument(metavar="OLD", help="A snapshot.")],
    new: Annotated[
        str | None, typer.Argument(metavar="[NEW]", help="Another; by default the project now.")
    ] = None,
) -> None:
    """List the images whose labels differ between two snapshots."""
    from napari_c2fnet import Project, compare_snapshots
    from napari_c2fnet.evaluation.reports.tables import aligned

    with Project.open(path) as project, progress_bar() as progress:
        project.catch_up(progress)
        found = compare_snapshots(project, old, new, progress)
    rows = [(name, ", ".join(what)) for name, what in found.images.items()]
    typer.echo(f"{aligned(rows)}\n{found.summary}".strip())
