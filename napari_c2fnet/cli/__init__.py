"""The `c2fnet` command. Commands import what they need when they run, so `--help` is instant."""

import sys

import typer

from napari_c2fnet.cli import (
    doctor,
    evaluate,
    exchange,
    finetune,
    predict,
    projects,
    review,
    teams,
    train,
)
from napari_c2fnet.cli.console import print_any_name
from napari_c2fnet.errors import C2FNetError

app = typer.Typer(
    help="Draw masks of polyps and camouflaged objects with a model that learns from you.",
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for module in (projects, predict, exchange, finetune, evaluate, train, teams, review, doctor):
    app.add_typer(module.app)


def main(arguments: list[str] | None = None) -> None:
    print_any_name()
    try:
        app(arguments, prog_name="c2fnet")
    except C2FNetError as error:
        sys.exit(f"c2fnet: {error}")
    except OSError as error:
        sys.exit(f"c2fnet: {error.filename or 'error'}: {error.strerror or error}")
