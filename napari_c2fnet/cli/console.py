"""What the commands share: their common arguments, a progress bar, and how a batch ends."""

import io
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from napari_c2fnet.errors import C2FNetError
from napari_c2fnet.progress import Progress

ProjectPath = Annotated[Path, typer.Argument(metavar="PROJECT", help="The project's folder.")]
Device = Annotated[
    str | None, typer.Option(help="cpu, cuda, cuda:N or mps. By default the fastest there is.")
]
Model = Annotated[
    Path | None,
    typer.Option(metavar="FILE|PROJECT", help="A weights file, or a project's model in use."),
]
Folders = Annotated[
    list[str] | None,
    typer.Option(
        "--folder",
        metavar="NAME=ROLE",
        help="What a sub-folder holds: images, masks, objects or ignore.",
    ),
]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Say what would be done, and change nothing.")
]
AllowMoves = Annotated[
    bool,
    typer.Option("--allow-moves", help="Let images move to another side of an exported split."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def print_any_name() -> None:
    """Output that is redirected is UTF-8. Windows' own choice of code page lacks most letters."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def pairs(words: list[str] | None, option: str) -> dict[str, str]:
    """From the values of an option that is written as `A=B`."""
    if wrong := [word for word in words or () if "=" not in word]:
        raise typer.BadParameter(f"{option} {wrong[0]} has no =")
    return {key: value for key, _, value in (word.partition("=") for word in words or ())}


def existing(paths: Any) -> Any:
    """A callback for one path or several: it fails in one line, where typer prints its usage."""
    for path in paths if isinstance(paths, list | tuple) else filter(None, [paths]):
        if not Path(path).exists():
            raise C2FNetError(f"{path}: no such file or folder")
    return paths


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Drawn on standard error, and only on a terminal."""
    from tqdm import tqdm

    with tqdm(disable=None, leave=False, unit="", unit_scale=True, delay=0.2) as bar:

        def show(task: str, done: float, total: float) -> None:
            if bar.disable:
                return
            if task != bar.desc or done < bar.n:
                bar.desc = task
                bar.reset()
            bar.total = total or None
            bar.update(done - bar.n)

        yield show


def finish(summary: str, problems: Sequence[str]) -> None:
    """Ends a batch: each problem on standard error, and exit status 1 if there was any."""
    for problem in problems:
        typer.echo(f"c2fnet: {problem}", err=True)
    typer.echo(summary)
    if problems:
        raise typer.Exit(1)
