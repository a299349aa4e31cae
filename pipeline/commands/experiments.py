"""`factorize`, `deconvolve` and `reproduce`."""

import typer

commands = typer.Typer()
