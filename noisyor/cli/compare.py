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
    by: Annotated[list[str], option("--by", "COLUMN", "Labels, numbers or dates.")],
    adjust: Annotated[
        list[str] | None, option("--adjust", "COLUMN", "Hold it equal. Repeat at will.")
    ] = None,
    between: Annotated[
        list[str] | None, option("--between", "A[,B]", "Set group A against B, or the rest.")
    ] = None,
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
    from noisyor.cli.difference_lists import Lists
    from noisyor.cli.model_input import check_apart, open_input, tagger_for
    from noisyor.errors import require
    from noisyor.terminal import Terminal
    from noisyor.topics.model import load

    require(count >= 1, f"--count must be at least 1, not {count}.")
    require(
        len(by) == 1,
        f"Give --by once. To compare by {by[0]} with {by[-1]} held equal, write --by {by[0]} "
        f"--adjust {by[-1]}.",
    )
    require(len(between or ()) <= 1, "Give --between once, as in --between A,B.")
    question = comparing.Question(
        by[0], adjust or [], between[0] if between else None, bins, read_as or []
    )
    terminal, target = Terminal(), None if out is None else writers.table_target(out, overwrite)
    trained = load(model, terminal)
    piece = open_input(trained, source, context.params | {"keep": question.columns()}, terminal)
    if target is not None:
        check_apart(target, piece)
    question = question.spelt_as_in(piece)
    found = comparing.compare(trained, tagger_for(trained, engine), piece, question, terminal)
    if target is not None:
        writers.write_frame(target, table := comparing.for_a_sheet(found, trained))
        terminal.note(f"Wrote {len(table):,} rows to {target}.")
    print(Lists(found, trained, question.by, question.adjust, count))
