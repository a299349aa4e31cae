"""`explain` and `mbest`."""

import typer

commands = typer.Typer()
