"""Commands that fine-tune, rank and simulate."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from napari_c2fnet.cli.console import Device, ProjectPath, existing, progress_bar
from napari_c2fnet.errors import C2FNetError

app = typer.Typer()
SAMPLE = 100
"""Someone waits for `next`, so it looks at fewer images than the viewer does in the background."""
Seconds = Annotated[
    float | None,
    typer.Option(min=1, help="The time for a fine-tune. By default 60 on a CPU, 15 on a GPU."),
]


@app.command("next")
def next_(
    path: ProjectPath,
    count: Annotated[int, typer.Option("-n", min=1, help="How many.")] = 10,
    order: Annotated[
        str | None,
        typer.Option(help="shuffled, doubtful or files. By default the panel's choice."),
    ] = None,
    mistakes: Annotated[
        bool, typer.Option("--mistakes", help="List labels that the model disputes instead.")
    ] = False,
    device: Device = None,
) -> None:
    """Say what to label next, and why: a name, a tab and a reason on each line."""
    from napari_c2fnet import Project
    from napari_c2fnet.queue.ranking import Pick, Queue
    from napari_c2fnet.queue.score_images import score_project

    with Project.open(path) as project, progress_bar() as progress:
        queue = Queue(project, order)
        if mistakes:
            score_project(path, to_do=0, device=device, progress=progress)
            picks = [Pick(name, "the model disagrees") for name in queue.suspects()[:count]]
        else:
            if queue.order == "doubtful":
                sample = max(SAMPLE, 10 * count)
                score_project(path, labels=SAMPLE, to_do=sample, device=device, progress=progress)
            picks = queue.picks(count)
    for pick in picks:
        typer.echo(f"{pick.name}\t{pick.reason}")


@app.command()
def finetune(
    path: ProjectPath,
    seconds: Seconds = None,
    afresh: Annotated[
        bool, typer.Option("--afresh", help="Start from the shipped model, not the one in use.")
    ] = False,
    device: Device = None,
) -> None:
    """Learn from a project's labels. The new model is used only if it does better."""
    from napari_c2fnet import Project
    from napari_c2fnet.finetuning import jobs

    with progress_bar() as progress:
        version = jobs.finetune(
            path, seconds=seconds, longer=afresh, afresh=afresh, device=device, progress=progress
        )
    typer.echo(f"Version {version.number}. {version.summary}")
    with Project.open(path) as project:
        if not afresh and project.models.outdated():
            typer.echo(jobs.OUTDATED)


@app.command()
def combine(
    path: ProjectPath,
    files: Annotated[list[Path], typer.Argument(help="Models saved by other projects.")],
    device: Device = None,
) -> None:
    """Average the model in use with other sites' models. It is used only if it does better."""
    from napari_c2fnet.finetuning import jobs

    with progress_bar() as progress:
        version = jobs.combine(path, files, device=device, progress=progress)
    typer.echo(f"Version {version.number}. {version.summary}")


@app.command()
def models(
    path: ProjectPath,
    use: Annotated[int | None, typer.Option(metavar="N", help="Use this version.")] = None,
    load: Annotated[Path | None, typer.Option(metavar="FILE", help="Use this model.")] = None,
    untrained: Annotated[
        bool, typer.Option("--untrained", help="Begin without the shipped weights.")
    ] = False,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the model in use as one file.")
    ] = None,
) -> None:
    """List a project's models; change the one in use (marked *), or save it."""
    from napari_c2fnet import Project
    from napari_c2fnet.finetuning import jobs

    if (use is not None) + (load is not None) + untrained > 1:
        raise typer.BadParameter("give only one of --use, --load and --untrained")
    if save and save.exists():
        raise C2FNetError(f"{save}: exists already")
    with Project.open(path) as project:
        if use is not None:
            project.models.use(use)
        elif load:
            project.models.adopt(load)
        elif untrained:
            jobs.start_untrained(path)
        if save:
            project.models.save_as(save)
        for version in project.models.versions():
            star = "*" if version.number == project.models.current() else " "
            typer.echo(f"{star}{version.number:>3}  {version.summary}")
        if project.models.outdated():
            typer.echo(jobs.OUTDATED)
    if save:
        typer.echo(f"Saved the model in use as {save}.")


@app.command()
def simulate(
    folder: Annotated[
        Path, typer.Argument(callback=existing, help="Images with their true masks.")
    ],
    out: Annotated[Path, typer.Option(help="For runs.json and simulation.png.")] = Path(
        "simulation"
    ),
    seeds: Annotated[int, typer.Option(min=1, help="How many times to run each arm.")] = 3,
    arms: Annotated[str, typer.Option(help="Which to run.")] = "off,random,queue",
    labels: Annotated[int | None, typer.Option(min=1, help="Stop after so many.")] = None,
    goal: Annotated[float, typer.Option(min=0, max=1, help="The IoU to accept at.")] = 0.85,
    seconds: Seconds = None,
    device: Device = None,
    quality: Annotated[
        str | None, typer.Option(help="fast, careful or best. By default the viewer's.")
    ] = None,
) -> None:
    """Run the loop with a simulated annotator, and plot clicks and Dice against labels."""
    from napari_c2fnet.simulation import simulate
    from napari_c2fnet.simulation.results import plot

    if (out / "runs.json").exists():
        raise C2FNetError(f"{out}: holds an earlier simulation; choose another --out")
    settings, runs = simulate.SimulationSettings(goal, labels, seconds, device, quality), []
    out.mkdir(parents=True, exist_ok=True)
    with progress_bar() as progress:
        for run in simulate.simulate(folder, range(seeds), arms.split(","), settings, progress):
            runs.append(run)
            (out / "runs.json").write_text(json.dumps([asdict(run) for run in runs]), "ascii")
            plot(runs, out / "simulation.png")
            typer.echo(
                f"{run.arm:<7}seed {run.seed}: {sum(run.clicks.values())} clicks for "
                f"{len(run.clicks)} labels, Dice {run.dice[0][1]:.3f} → {run.dice[-1][1]:.3f}"
            )
