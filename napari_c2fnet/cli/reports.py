"""Commands that score predictions and describe data sets."""

import typer

app = typer.Typer()
