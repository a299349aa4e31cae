"""`find`."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from noisyor.cli.options import (
    Columns,
    DataSets,
    Encoding,
    Input,
    Keep,
    Model,
    Replace,
    Sheet,
    Split,
    TableOut,
    TaggingEngine,
    option,
)
from noisyor.errors import require

if TYPE_CHECKING:
    import pandas as pd

    from noisyor.preprocessing.reading.rows import Rows
    from noisyor.topics.finding import Found

commands = typer.Typer()
_PRINTED_LENGTH = 300


@commands.command("find")
def _find(
    context: typer.Context,
    model: Model,
    source: Input = None,
    like: Annotated[
        str | None,
        option("--like", "TEXT", "Find the documents like it or, with no INPUT, its topics."),
    ] = None,
    topic: Annotated[int | None, option("--topic", "ID", "Find its best documents.")] = None,
    count: Annotated[int, option("--count", "N", "How many (10).")] = 10,
    out: TableOut = None,
    text_column: Columns = None,
    keep: Keep = None,
    split: Split = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    sets: DataSets = None,
    engine: TaggingEngine = "numba",
    overwrite: Replace = False,
) -> None:
    """Find topics by a text, a topic's best documents, or the documents that are like a text."""
    require((like is None) != (topic is None), "Give one of --like TEXT and --topic ID.")
    require(count >= 1, f"--count must be at least 1, not {count}.")
    require(
        source
        or not (topic is not None or text_column or keep or split or sheet or encoding or sets),
        "Name the INPUT to look for documents in.",
    )
    from noisyor.cli import model_input, topics, writers
    from noisyor.terminal import Terminal, printable
    from noisyor.topics import finding, listing
    from noisyor.topics.inputs import Texts
    from noisyor.topics.model import load

    terminal, target = Terminal(), None if out is None else writers.table_target(out, overwrite)
    trained = load(model, terminal)
    if source is None:
        ids = finding.find_topics(trained, str(like), count)
        table = topics.for_a_sheet(listing.topic_frame(trained).iloc[ids])
        lines = [
            f"{row.id:5}  {listing.percent(row.share):>6}  {listing.marked(row.words, row.kind)}"
            for row in table.itertuples()
        ]
    else:
        score = (
            finding.similarity_scorer(trained, str(like))
            if topic is None
            else finding.topic_scorer(trained, topic, model_input.tagger_for(trained, engine))
        )
        piece = model_input.open_input(trained, source, context.params, terminal)
        if target is not None:
            model_input.check_apart(target, piece)
        read = model_input.encoded_rows(trained, piece, "Searching", terminal)
        batches = (
            (
                score(found, Texts(rows.texts.to_pylist(), False, rows.vectors)),
                partial(_record, rows),
            )
            for rows, found in read
        )
        table = _as_frame(finding.best_rows(batches, count))
        lines = list(map(_line, table.itertuples(index=False)))
    if target is not None:
        writers.write_frame(target, table)
    if not lines:
        terminal.note("Nothing was found.")
    for line in lines:
        print(printable(line))


def _record(rows: "Rows", place: int) -> dict[str, Any]:
    from noisyor.preprocessing.reading import records
    from noisyor.preprocessing.tokenizers import TOKEN_END

    kept = records.without_json(rows.columns[place : place + 1]).to_pydict()
    record = {"row": None, "score": None, "text": rows.texts[place].as_py().replace(TOKEN_END, " ")}
    for name, (value,) in kept.items():
        while name in record:
            name = f"input_{name}"
        record[name] = value
    return record


def _as_frame(found: "list[Found[dict[str, Any]]]") -> "pd.DataFrame":
    import pandas as pd

    rows = [each.payload | {"row": each.row, "score": each.score} for each in found]
    return pd.DataFrame(rows or {"row": [], "score": [], "text": []})


def _line(record: tuple[Any, ...]) -> str:
    from noisyor.topics.grouping import label_of

    row, _, text, *kept = record
    start = " ".join(text[: 4 * _PRINTED_LENGTH].split())
    if len(start) > _PRINTED_LENGTH:
        start = f"{start[:_PRINTED_LENGTH]}..."
    return "  ".join([f"Document {row + 1:,}:", *map(label_of, kept), start])
