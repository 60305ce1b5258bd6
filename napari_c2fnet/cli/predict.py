"""Commands that run the model over many images."""

from pathlib import Path
from typing import Annotated

import typer

from napari_c2fnet.cli.console import Device, Model, ProjectPath, finish, progress_bar

app = typer.Typer()

Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Spread the work over this Dask scheduler's workers."),
]


@app.command()
def predict(
    images: Annotated[Path, typer.Argument(help="A folder, an image, a video or a project.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the masks go.")],
    model: Model = None,
    device: Device = None,
    quality: Annotated[
        str | None, typer.Option(help="fast, careful or best. By default best on a local GPU.")
    ] = None,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Write 255 × the probability, not 0 or 255.")
    ] = False,
    tile: Annotated[
        int | None,
        typer.Option(metavar="PIXELS", help="Also look for small objects in tiles, such as 1024."),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace other files of the masks' names in DIR.")
    ] = False,
    scheduler: Scheduler = None,
) -> None:
    """Write a mask for each image, as DIR/<stem>.png. Run it again to resume."""
    from napari_c2fnet.batch import predict

    with progress_bar() as progress:
        result = predict.predict(
            images,
            out,
            model=model,
            device=device,
            quality=quality,
            probabilities=probabilities,
            tile=tile,
            overwrite=overwrite,
            scheduler=scheduler,
            progress=progress,
        )
    finish(result.summary, result.problems)


@app.command()
def score(path: ProjectPath, device: Device = None, scheduler: Scheduler = None) -> None:
    """Score every image for the queue. Run it again to resume."""
    from napari_c2fnet.queue.score_images import score_project

    with progress_bar() as progress:
        result = score_project(
            path, labels=None, to_do=None, device=device, scheduler=scheduler, progress=progress
        )
    finish(result.summary, result.problems)


@app.command()
def carry(
    path: ProjectPath,
    reach: Annotated[
        int | None,
        typer.Option(min=1, help="Frames on each side of a label. By default 15."),
    ] = None,
    device: Device = None,
) -> None:
    """Carry labels to neighbouring frames, as drafts."""
    from napari_c2fnet import Project
    from napari_c2fnet.tracking.carry import REACH, carry_labels

    with Project.open(path) as project, progress_bar() as progress:
        result = carry_labels(project, reach=reach or REACH, device=device, progress=progress)
    finish(result.summary, result.problems)


@app.command()
def track(path: ProjectPath, device: Device = None) -> None:
    """Follow the labelled objects through every clip, and store the rest as model-labelled."""
    from napari_c2fnet import Project
    from napari_c2fnet.tracking.carry import track_clips

    with Project.open(path) as project, progress_bar() as progress:
        result = track_clips(project, device=device, progress=progress)
    finish(result.summary, result.problems)
