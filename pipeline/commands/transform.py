"""`transform`."""

import typer

commands = typer.Typer()
