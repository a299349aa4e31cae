"""`topics`."""

import json
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from noisyor.cli.options import AsJson, Model, Replace, TableOut
from noisyor.errors import require

if TYPE_CHECKING:
    import pandas as pd

commands = typer.Typer()


@commands.command("topics")
def _topics(
    model: Model,
    words: Annotated[int, typer.Option("--words", metavar="N", help="Words for each topic.")] = 10,
    as_json: AsJson = False,
    edges: Annotated[
        bool, typer.Option("--edges", help="Print the edges between topics, as CSV.")
    ] = False,
    with_background: Annotated[
        bool, typer.Option("--all", help="Show background topics too: style and filler.")
    ] = False,
    out: TableOut = None,
    overwrite: Replace = False,
) -> None:
    """Print the topics as a tree, each beneath its theme."""
    require(not (as_json and edges), "Choose one of --json and --edges; the JSON holds the edges.")
    require(not (out and (as_json or edges)), "--out writes a table; leave out --json and --edges.")
    from noisyor.paths import as_path
    from noisyor.topics import listing
    from noisyor.topics.model import load
    from noisyor.topics.typical import read_typical

    trained = load(model)
    typical = read_typical(as_path(model), trained)
    if out is not None:
        from noisyor.cli import writers

        target = writers.table_target(out, overwrite)
        table = listing.topic_frame(trained, words)
        table = table.assign(typical=typical) if typical else table
        kinds = ["topic", *["background"] * with_background]
        writers.write_frame(target, for_a_sheet(table[table["kind"].isin(kinds)]))
        return
    records = listing.topic_records(trained, words)
    for record, text in zip(records, typical or (), strict=False):
        record["typical"] = text
    if as_json:
        print(json.dumps({"topics": records}))
    elif edges:
        print(listing.edges_as_csv(records), end="")
    else:
        tree = listing.topics_as_text(records, with_background)
        is_unicode = (sys.stdout.encoding or "utf").lower().startswith("utf")
        print(tree if is_unicode else tree.translate(listing.PLAIN_LINES))


def for_a_sheet(table: "pd.DataFrame") -> "pd.DataFrame":
    lists = {name: [", ".join(map(str, v)) for v in table[name]] for name in ("words", "weights")}
    return table.assign(**lists)
