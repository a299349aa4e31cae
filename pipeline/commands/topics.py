"""`topics`."""

import json
from typing import Annotated

import typer

from noisyor.pipeline.commands.options import AsJson, Model

commands = typer.Typer()


@commands.command("topics")
def print_topics(
    model: Model,
    words: Annotated[int, typer.Option("--words", metavar="N", help="Words for each topic.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Print each topic's top words."""
    from noisyor.pipeline.model import load
    from noisyor.pipeline.topics import topic_records, topics_as_text

    records = topic_records(load(model), words)
    print(json.dumps({"topics": records}) if as_json else topics_as_text(records))
