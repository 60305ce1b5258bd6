"""The command that checks an installation."""

import typer

from napari_c2fnet.cli.console import Device, progress_bar

app = typer.Typer()


@app.command()
def doctor(device: Device = None) -> None:
    """Check this installation, and print a report that is safe to share."""
    from napari_c2fnet.inference.doctor import examine

    with progress_bar() as progress:
        report = examine(device, progress)
    typer.echo(report.text)
    if not report.healthy:
        raise typer.Exit(1)
