"""Commands that bring labels in and take them out."""

import typer

app = typer.Typer()
