"""Commands that run the model over many images."""

import typer

app = typer.Typer()
