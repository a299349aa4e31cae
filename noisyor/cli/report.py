"""`report`."""

from pathlib import PurePath
from typing import Annotated, Any

import typer

from noisyor.cli.options import (
    Columns,
    Document,
    Encoding,
    Examples,
    File,
    Input,
    Keep,
    ReadAs,
    Replace,
    Sets,
    Sheet,
    Split,
    option,
)
from noisyor.cli.runs import continue_run
from noisyor.errors import require

commands = typer.Typer()
_OF_AN_INPUT = (
    "text_column",
    "keep",
    "document",
    "split",
    "sheet",
    "encoding",
    "engine",
    "overwrite",
)


@commands.command("report")
def _report(
    context: typer.Context,
    out: Annotated[str, option("--out", "FILE.html|DIR", "The page or, with no MODEL, a run.")],
    model: Annotated[
        str | None, typer.Argument(metavar="MODEL", help="A model or a run folder.")
    ] = None,
    source: Input = None,
    keep: Keep = None,
    read_as: ReadAs = None,
    examples: Examples = None,
    document: Document = None,
    text_column: Columns = None,
    split: Split = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    engine: Annotated[
        str | None, option("--engine", "numba|cuda|jax|pgmax|auto", "numba, unless given.")
    ] = None,
    config: File = None,
    sets: Sets = None,
    overwrite: Replace = False,
) -> None:
    """Write a page about a model's topics in any input, or a run's report.html again."""
    if model is None:
        from noisyor.cli.results import list_reports

        for name in _OF_AN_INPUT:
            require(not context.params[name], f"--{name.replace('_', '-')} needs MODEL and INPUT.")
        continue_run("report", context.params | {"overwrite": False})
        print(list_reports(out))
    else:
        require(source, f"Name the INPUT to report on. For a run's own report: --out {model}")
        require(config is None, "--config is for a run's own report; use --set data.KEY=VALUE.")
        print(_report_on_input(model, str(source), out, context.params))


def _report_on_input(model: str, source: str, out: str, flags: dict[str, Any]) -> str:
    from noisyor import paths, staging
    from noisyor.cli import model_input
    from noisyor.terminal import Terminal
    from noisyor.topics.excerpts import with_relative_paths
    from noisyor.topics.model import load
    from noisyor.topics.read_as import parse_read_as
    from noisyor.topics.reporting import report_on

    terminal, target = Terminal(), paths.as_path(out)
    require(
        target.name.lower().endswith((".html", ".htm")) and not target.is_dir(),
        f"--out must name a file that ends in .html, not {target}.",
    )
    require(
        flags["overwrite"] or not paths.is_taken(target),
        f"{target} exists; add --overwrite to replace it.",
    )
    parse_read_as(flags["read_as"] or ())
    trained = load(model, terminal)
    piece = model_input.open_input(trained, source, flags, terminal)
    model_input.check_apart(target, piece)
    batches = (
        batch._replace(columns=with_relative_paths(batch.columns, source))
        for batch in model_input.batches_of(trained, piece, terminal)
    )
    tagger = model_input.tagger_for(trained, flags["engine"] or "numba")
    staging.write_bytes(
        target,
        report_on(
            trained,
            tagger,
            batches,
            PurePath(source).name,
            terminal,
            piece.settings,
            flags["read_as"] or (),
            flags["examples"] is not False,
        ),
    )
    return str(target)
