"""`compare`."""

from typing import Annotated

import typer

from noisyor.cli.options import (
    Columns,
    DataSets,
    Document,
    Encoding,
    Model,
    ReadAs,
    Replace,
    Sheet,
    Source,
    Split,
    TableOut,
    TaggingEngine,
    option,
)

commands = typer.Typer()


@commands.command("compare")
def _compare(
    context: typer.Context,
    model: Model,
    source: Source,
    by: Annotated[str, option("--by", "COLUMN", "Labels, numbers or dates.")],
    out: TableOut = None,
    bins: Annotated[
        int | None, option("--bins", "N", "The most groups of numbers or dates (25).")
    ] = None,
    read_as: ReadAs = None,
    document: Document = None,
    count: Annotated[int, option("--count", "N", "Topics in each printed list (10).")] = 10,
    text_column: Columns = None,
    split: Split = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    sets: DataSets = None,
    engine: TaggingEngine = "numba",
    overwrite: Replace = False,
) -> None:
    """Print the topics that differ most between groups, or that rise and fall."""
    from noisyor.cli import comparing, writers
    from noisyor.cli.model_input import check_apart, open_input, tagger_for
    from noisyor.errors import require
    from noisyor.terminal import Terminal
    from noisyor.topics.model import load

    require(count >= 1, f"--count must be at least 1, not {count}.")
    terminal, target = Terminal(), None if out is None else writers.table_target(out, overwrite)
    trained = load(model, terminal)
    piece = open_input(trained, source, context.params | {"keep": [by]}, terminal)
    if target is not None:
        check_apart(target, piece)
    tagger = tagger_for(trained, engine)
    table, groups = comparing.compare(trained, tagger, piece, bins, read_as or [], terminal)
    if target is not None:
        writers.write_frame(target, comparing.for_a_sheet(table, groups))
        terminal.note(f"Wrote {len(table):,} rows to {target}.")
    print(comparing.describe(table, groups, piece.settings.keep[0], count))
