"""`factorize`, `deconvolve` and `reproduce`."""

import os
import re
from pathlib import Path
from typing import Annotated

import typer

from noisyor.cli.options import Encoding, option
from noisyor.errors import InputError

commands = typer.Typer()

_Out = Annotated[Path, option("--out", "DIR", "Where the features, uses and picture go.")]
_Seed = Annotated[int, option("--seed", "N", "Decides the start and the batches (0).")]
_Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace earlier results in DIR.")]


def _sides(flag: str, text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,6})(?:\s*[xX,]\s*(\d{1,6}))?", text.strip())
    if not match:
        raise InputError(f"{flag} must be a height and a width, as in 6x8, not {text!r}.")
    return int(match[1]), int(match[2] or match[1])


@commands.command()
def factorize(
    source: Annotated[
        Path, typer.Argument(metavar="MATRIX", help="A .csv, .tsv, .txt, .parquet, .npy or .npz.")
    ],
    rank: Annotated[int, option("--rank", "N", "The most features to find.")],
    out: _Out,
    shape: Annotated[str | None, option("--shape", "8x8", "Draw the features as images.")] = None,
    encoding: Encoding = None,
    seed: _Seed = 0,
    overwrite: _Overwrite = False,
) -> None:
    """Write a binary matrix as the Boolean product of two smaller ones."""
    from noisyor.matrices import features, files, pictures, results
    from noisyor.terminal import Terminal

    terminal, sides = Terminal(), None if shape is None else _sides("--shape", shape)
    results.check_folder(out, source, overwrite)
    matrix, labels = files.read_matrix(source, terminal, encoding or "utf-8")
    if sides and len(matrix.shape) == 2:
        pictures.check_shape(sides, matrix.shape[1])
    found = features.factorize(matrix, rank, random_state=seed, progress=terminal)
    print(results.write_result(found, labels, out, sides, seed))


@commands.command()
def deconvolve(
    source: Annotated[
        Path, typer.Argument(metavar="IMAGES", help="A folder of pictures, a .npy or a .npz.")
    ],
    n_features: Annotated[int, option("--features", "N", "The most features to find.")],
    size: Annotated[str, option("--size", "6x6", "A feature's height and width, at most.")],
    out: _Out,
    seed: _Seed = 0,
    overwrite: _Overwrite = False,
) -> None:
    """Find the small features whose copies make up binary images."""
    from noisyor.matrices import features, files, results
    from noisyor.terminal import Terminal

    terminal, sides = Terminal(), _sides("--size", size)
    results.check_folder(out, source, overwrite, of_images=True)
    images, labels = files.read_images(source, terminal)
    found = features.deconvolve(images, n_features, sides, random_state=seed, progress=terminal)
    print(results.write_result(found, labels, out, None, seed))


def _names(listed: str) -> list[str]:
    return [name.strip() for name in listed.split(",") if name.strip()]


@commands.command()
def reproduce(
    name: Annotated[
        str,
        typer.Argument(
            metavar="EXPERIMENT", help="tiny20, text, bmf, ovpm, deconvolution or mbest."
        ),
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
    from noisyor.experiments import runner
    from noisyor.terminal import Terminal

    if data is None and os.environ.get("NOISYOR_DATA"):
        data = Path(os.environ["NOISYOR_DATA"])
    chosen = (_names(cases), _names(methods))
    request = runner.Request(
        name, out, data, seeds, *chosen, engine, shorten, workers, tracking=not untracked
    )
    print(runner.reproduce(request, Terminal()))
