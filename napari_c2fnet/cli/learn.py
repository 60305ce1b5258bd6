"""Commands that fine-tune, rank and simulate."""

import typer

app = typer.Typer()
