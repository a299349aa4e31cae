"""`factorize`, `deconvolve` and `reproduce`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from noisyor.pipeline.commands.options import option

commands = typer.Typer()


def _names(listed: str) -> list[str]:
    return [name.strip() for name in listed.split(",") if name.strip()]


@commands.command()
def reproduce(
    name: Annotated[
        str, typer.Argument(metavar="EXPERIMENT", help="tiny20, text, bmf, ovpm or deconvolution.")
    ],
    data: Annotated[
        Path | None, option("--data", "DIR", "Else $NOISYOR_DATA. What it lacks is fetched.")
    ] = None,
    seeds: Annotated[
        int | None, option("--seeds", "N", "Seeds for each row. 0 only shows the table.")
    ] = None,
    cases: Annotated[str, option("--cases", "A,B", "Run only these data sets or sizes.")] = "",
    methods: Annotated[str, option("--methods", "A,B", "Run only these methods.")] = "",
    out: Annotated[Path, option("--out", "DIR", "Where results are kept: runs.")] = Path("runs"),
    engine: Annotated[str, option("--engine", "numba|jax|pgmax", "What trains.")] = "numba",
    workers: Annotated[
        int | None, option("--workers", "N", "Trials at once. Else one for each core.")
    ] = None,
    shorten: Annotated[
        float, option("--shorten", "0.1", "Take this part of the paper's steps, for a quick look.")
    ] = 1.0,
    untracked: Annotated[bool, typer.Option("--no-tracking", help="Leave MLflow out.")] = False,
) -> None:
    """Run one of the papers' experiments, and print its table."""
    from noisyor.pipeline.experiments import runner
    from noisyor.pipeline.terminal import Terminal

    if data is None and os.environ.get("NOISYOR_DATA"):
        data = Path(os.environ["NOISYOR_DATA"])
    chosen = (_names(cases), _names(methods))
    request = runner.Request(
        name, out, data, seeds, *chosen, engine, shorten, workers, tracking=not untracked
    )
    print(runner.reproduce(request, Terminal()))
