"""Commands that train a model in full."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from napari_c2fnet.cli.console import Device, existing, finish, progress_bar
from napari_c2fnet.errors import C2FNetError

app = typer.Typer()

TERMS = "The terms of the images that it was trained on apply."
EncoderName = Literal[
    "dinov2-small", "dinov2-base", "res2net50", "res2net50d", "resnet50", "resnet18"
]


@app.command()
def train(
    sources: Annotated[
        list[Path],
        typer.Argument(
            metavar="FOLDER|PROJECT...", callback=existing, help="Images with their masks."
        ),
    ],
    out: Annotated[Path, typer.Option(file_okay=False, help="The folder for weights and curves.")],
    start: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="Go on from these weights.")
    ] = None,
    preset: Annotated[
        Literal["default", "paper", "proposals", "clicks"] | None,
        typer.Option(
            help="paper is C²F-Net's. The last two need --from, where proposals is the default."
        ),
    ] = None,
    encoder: Annotated[EncoderName | None, typer.Option(help="By default the preset's.")] = None,
    ablation: Annotated[
        int, typer.Option(min=1, max=7, help="A row of the paper's Table III.")
    ] = 7,
    epochs: Annotated[float | None, typer.Option(min=0.001, help="Stop after so many.")] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Stop after so many.")] = None,
    minutes: Annotated[float | None, typer.Option(min=0.01, help="Stop after so many.")] = None,
    batch: Annotated[
        int | None, typer.Option(min=1, help="Images in a step, over all processes.")
    ] = None,
    rate: Annotated[
        float | None, typer.Option(min=0, help="The proposer's; the encoder's follows it.")
    ] = None,
    validation: Annotated[
        float, typer.Option(min=0, max=0.5, help="The share of the images to hold out.")
    ] = 0.1,
    hold_out: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Hold out these images instead, such as 'clip3_*'."),
    ] = None,
    shares: Annotated[
        list[float] | None,
        typer.Option("--share", min=0.001, help="How often to draw from a source. One for each."),
    ] = None,
    clicks_only: Annotated[
        list[Path] | None,
        typer.Option(metavar="SOURCE", help="One of the sources: learn clicks, not proposals."),
    ] = None,
    balance: Annotated[
        bool, typer.Option("--balance", help="Draw from each source equally often.")
    ] = False,
    every: Annotated[
        int | None, typer.Option(min=1, help="Steps between checkpoints. By default an epoch.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32, help="Fixes all that is random.")] = 0,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from the checkpoint.")] = False,
    terms: Annotated[str | None, typer.Option(help="What the weights may be used for.")] = None,
    float32: Annotated[bool, typer.Option("--float32", help="No mixed precision.")] = False,
    compiled: Annotated[bool, typer.Option("--compile", help="Use torch.compile.")] = False,
    device: Device = None,
) -> None:
    """Train a model on folders or projects, from the start or from existing weights."""
    from napari_c2fnet.training.runs import MODEL, Plan, from_preset, run
    from napari_c2fnet.weights.header import Header

    if shares and (balance or len(shares) != len(sources)):
        raise C2FNetError(
            f"give one --share for each of the {len(sources)} sources, and no --balance"
        )
    if strays := [str(path) for path in clicks_only or () if path not in sources]:
        raise C2FNetError(f"--clicks-only {strays[0]}: is not among the sources")
    if start and (encoder or ablation != 7):
        raise C2FNetError("--from settles the encoder and the ablation; leave those options out")
    inherited = Header.read(start) if start else None
    architecture, recipe = from_preset(
        preset or ("proposals" if start else "default"),
        encoder,
        ablation,
        rate,
        inherited.architecture if inherited else None,
        epochs=epochs,
        steps=steps,
        seconds=minutes and 60 * minutes,
        batch=batch,
        seed=seed,
        mixed_precision=not float32,
        compiled=compiled,
    )
    earlier = inherited or Header(architecture)
    terms = terms or TERMS
    terms = earlier.terms if terms in earlier.terms else f"{earlier.terms} {terms}".strip()
    header = Header(architecture, terms, earlier.origin)
    shares = [1] * len(sources) if balance else shares
    positions = [sources.index(path) for path in clicks_only or ()]
    plan = Plan(header, recipe, hold_out or validation, shares, every, start, positions)
    with progress_bar() as progress:
        outcome = run(sources, out, plan, resume=resume, device=device, progress=progress)
    if outcome:
        last = outcome.history[-1]
        score = "" if last.dice is None else f", validation Dice {last.dice:.3f}"
        finish(f"{out / MODEL}: {last.step} steps, {last.images} images{score}.", outcome.problems)
