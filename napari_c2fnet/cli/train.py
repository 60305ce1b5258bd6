"""Commands that train a model in full."""

import typer

app = typer.Typer()
