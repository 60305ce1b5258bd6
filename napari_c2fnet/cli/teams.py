"""Commands for working in a team, and for checking a project."""

import typer

app = typer.Typer()
