"""`topics`."""

import json
import sys
from typing import Annotated

import typer

from noisyor.cli.options import AsJson, Model
from noisyor.errors import require

commands = typer.Typer()


@commands.command("topics")
def print_topics(
    model: Model,
    words: Annotated[int, typer.Option("--words", metavar="N", help="Words for each topic.")] = 10,
    as_json: AsJson = False,
    edges: Annotated[
        bool, typer.Option("--edges", help="Print the edges between topics, as CSV.")
    ] = False,
    with_background: Annotated[
        bool, typer.Option("--all", help="Show background topics too: style and filler.")
    ] = False,
) -> None:
    """Print the topics as a tree, each beneath its theme."""
    require(not (as_json and edges), "Choose one of --json and --edges; the JSON holds the edges.")
    from noisyor.topics import listing
    from noisyor.topics.model import load

    records = listing.topic_records(load(model), words)
    if as_json:
        print(json.dumps({"topics": records}))
    elif edges:
        print(listing.edges_as_csv(records), end="")
    else:
        tree = listing.topics_as_text(records, with_background)
        is_unicode = (sys.stdout.encoding or "utf").lower().startswith("utf")
        print(tree if is_unicode else tree.translate(listing.PLAIN_LINES))
